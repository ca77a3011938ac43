#include "app/startup.h"

#include <limits.h>
#include <unistd.h>

#include "app/render/text.h"
#include "app/samples.h"
#include "app/shell/call.h"

static exit_status load_file(session *in, const char *path)
{
    statement load = {0};
    bool made = add_word(&load, "load", TYPED) && add_word(&load, path, EXPANDED);
    int used;
    bool is_command = find_command(path, NULL, &used) && access(path, F_OK) != 0;
    kl_small_string advice =
        formatted("%s is a command, not a file. Give commands after -c: kloupe -c '%s ...'", path, path);
    const char *fault = !made ? "not enough memory" : is_command ? advice.text : NULL;
    exit_status status = run_statement(in, &load, (script_place){.file = "kloupe"}, fault);
    statement_free(&load);
    return status;
}

static exit_status run_file(session *in, const char *path)
{
    if (strcmp(path, "-") == 0) return run_stream(in, stdin, "stdin");
    call reading;
    char *text = NULL;
    call_open(&reading, in, (script_place){.file = "kloupe"});
    reading.word = "source";
    exit_status status = EXIT_FAILED;
    if (read_script(&reading.job, path, &text) == KL_OK)
        status = run_text(in, text, (script_place){.file = path});
    else print_failure(&reading);
    if (reading.job.status == KL_CANCELLED) status = EXIT_INTERRUPTED;
    kl_free(text);
    call_close(&reading);
    return status;
}

static exit_status run_demo(session *in)
{
    char script[PATH_MAX + 16];
    if (!samples_folder()) return say_samples_are_missing();
    snprintf(script, sizeof script, "%s/demo.kl", samples_folder());
    in->echoes = in->format == FORMAT_TABLE && !in->quiet;
    kl_context_warm(&in->context);
    in->prefers_gpu = true;
    exit_status status = run_file(in, script);
    in->echoes = in->prefers_gpu = false;
    return status;
}

exit_status run_startup(session *in, const arguments *asked)
{
    exit_status status = EXIT_DONE;
    for (int i = 0; i < asked->script_count; i++)
        in->expects_compute |=
            asked->scripts[i].is_file ? asked->file_count > 0 : computes(asked->scripts[i].text);
    for (int i = 0; i < asked->file_count + asked->demo + asked->script_count && goes_on(in, status, true);
         i++) {
        int script = i - asked->file_count - asked->demo;
        exit_status last = i < asked->file_count ? load_file(in, asked->files[i])
                           : script < 0          ? run_demo(in)
                           : asked->scripts[script].is_file
                               ? run_file(in, asked->scripts[script].text)
                               : run_text(in, asked->scripts[script].text, (script_place){.file = "-c"});
        status = KL_MAX(status, last);
    }
    return status;
}
