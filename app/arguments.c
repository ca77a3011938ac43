#include "app/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "app/commands/commands.h"
#include "app/render/text.h"
#include "app/samples.h"

static const char usage[] =
    "Usage: kloupe [OPTION...] [FILE...]\n"
    "Counts and clusters data, on a GPU or without one. Each FILE is loaded first.\n"
    "\n"
    "  -c COMMANDS        run these, then exit\n"
    "  -f SCRIPT          run this file, then exit; - is standard input\n"
    "  -i                 open the workbench afterwards\n"
    "  -D NAME=VALUE      set $NAME in commands\n"
    "  --format FORM      table (the default), csv or json\n"
    "  --device DEVICE    auto (the default), cpu, gpu or gpu:N\n"
    "  --threads N        CPU threads; by default, all that the process may use\n"
    "  --timing           print each command's time breakdown on standard error\n"
    "  --keep-going       go on after a failed command\n"
    "  --quiet            print only what show and plot ask for\n"
    "  --plain            use a line-mode prompt, not the full screen\n"
    "  --ascii            draw plots without Unicode\n"
    "  --demo             play a tour on the sample data\n"
    "  --samples          print the sample data's folder, which is $SAMPLES in commands\n"
    "  --reference        print every command as a man page\n"
    "  --help, --version\n"
    "\n"
    "Try:  kloupe -c 'x = generate blobs; s = sweep x; plot s'\n"
    "      kloupe -c help\n";

enum {
    FORMAT = 256,
    DEVICE,
    THREADS,
    TIMING,
    KEEP_GOING,
    QUIET,
    PLAIN,
    ASCII,
    DEMO,
    SAMPLES,
    REFERENCE,
    VERSION
};

static const struct option long_options[] = {{"format", required_argument, NULL, FORMAT},
                                             {"device", required_argument, NULL, DEVICE},
                                             {"threads", required_argument, NULL, THREADS},
                                             {"timing", no_argument, NULL, TIMING},
                                             {"keep-going", no_argument, NULL, KEEP_GOING},
                                             {"quiet", no_argument, NULL, QUIET},
                                             {"plain", no_argument, NULL, PLAIN},
                                             {"ascii", no_argument, NULL, ASCII},
                                             {"demo", no_argument, NULL, DEMO},
                                             {"samples", no_argument, NULL, SAMPLES},
                                             {"reference", no_argument, NULL, REFERENCE},
                                             {"help", no_argument, NULL, 'h'},
                                             {"version", no_argument, NULL, VERSION},
                                             {0}};

static exit_status refuse(const char *message)
{
    fputs("kloupe: ", stderr);
    put_text(stderr, message, false);
    fputs("\nFor the options: kloupe --help\n", stderr);
    return EXIT_USAGE;
}

static exit_status refuse_unknown(const char *typed)
{
    kl_small_string name = formatted("%.*s", (int)strcspn(typed, "="), typed);
    kl_suggestion nearest = {.misspelt = name.text};
    for (const struct option *known = long_options; known->name; known++)
        kl_consider(&nearest, formatted("--%s", known->name).text);
    return refuse(formatted("there is no option %.60s.%s", typed, typed[1] == '-' ? nearest.text : "").text);
}

/* Reads --NAME's value as `set NAME=` would. */
static exit_status take_setting(session *into, const char *name, char *text)
{
    int used;
    kl_job job;
    kl_job_begin(&job, &into->context);
    option_value value;
    const option *form = find_option(find_command("set", NULL, &used), name, (int)strlen(name));
    if (parse_option(&(kl_arena){.job = &job}, form, (word){text, NULL}, &value) != KL_OK)
        return refuse(formatted("--%s", job.message).text);
    if (form->type == OPTION_DEVICE) into->context.settings.device = value.device;
    else if (form->type == OPTION_INTEGER) into->context.settings.threads = (int)value.integer;
    else into->format = (output_format)value.integer;
    return EXIT_DONE;
}

static exit_status take(int letter, const char *typed, session *into, arguments *parsed)
{
    switch (letter) {
    case 1: parsed->files[parsed->file_count++] = optarg; break;
    case 'c':
    case 'f': parsed->scripts[parsed->script_count++] = (script_source){letter == 'f', optarg}; break;
    case 'i': parsed->interactive = true; break;
    case 'D':
        if (name_length(optarg) == 0 || optarg[name_length(optarg)] != '=')
            return refuse(formatted("-D takes NAME=VALUE, not %s", optarg).text);
        into->defined.each[into->defined.count++] = optarg;
        break;
    case FORMAT: return take_setting(into, "format", optarg);
    case DEVICE: return take_setting(into, "device", optarg);
    case THREADS: return take_setting(into, "threads", optarg);
    case TIMING: into->prints_timing = true; break;
    case KEEP_GOING: into->keep_going = true; break;
    case QUIET: into->quiet = true; break;
    case PLAIN: parsed->plain = true; break;
    case ASCII: into->console.look.ascii = true; break;
    case DEMO: parsed->demo = true; break;
    case SAMPLES:
        if (!samples_folder()) return say_samples_are_missing();
        puts(samples_folder());
        break;
    case REFERENCE: write_reference(stdout); break;
    case 'h': fputs(usage, stdout); break;
    case VERSION: puts("kloupe " KL_VERSION); break;
    case ':': return refuse(formatted("%s needs a value after it", typed).text);
    default: return refuse_unknown(typed);
    }
    parsed->answered = letter == SAMPLES || letter == REFERENCE || letter == 'h' || letter == VERSION;
    return EXIT_DONE;
}

exit_status parse_arguments(int count, char **words, session *into, arguments *parsed)
{
    *parsed = (arguments){calloc((size_t)count, sizeof *parsed->scripts),
                          calloc((size_t)count, sizeof *parsed->files), .script_count = 0};
    into->defined.each = calloc((size_t)count + 1, sizeof *into->defined.each); /* with room for $SAMPLES */
    if (!parsed->scripts || !parsed->files || !into->defined.each) return refuse("not enough memory");
    if (samples_folder()) into->defined.each[into->defined.count++] = samples_definition();

    exit_status status = EXIT_DONE;
    while (status == EXIT_DONE && !parsed->answered && optind < count) {
        const char *typed = words[optind];
        int letter = getopt_long(count, words, "-:c:f:iD:h", long_options, NULL);
        if (letter == -1) break;
        status = take(letter, typed, into, parsed);
    }
    while (optind < count) parsed->files[parsed->file_count++] = words[optind++];
    return status;
}

void arguments_free(arguments *freed, session *of)
{
    free(freed->scripts);
    free(freed->files);
    free(of->defined.each);
}
