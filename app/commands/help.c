/* The command table and the topics as help. */
#include "app/commands/commands.h"
#include "app/render/text.h"

static void explain_command(FILE *out, const command *of, int width)
{
    const option *form;
    fprintf(out, "%s%s\n\n  ", synopsis_of(of).text, option_at(of, 0) ? " [option=value...]" : "");
    put_wrapped(out, formatted("%s.", of->summary).text, 2, 2, width);
    put_wrapped(out, of->details, fprintf(out, "  "), 2, width);
    for (int i = 0; (form = option_at(of, i)); i++) {
        int used = fprintf(out, "%s  %-18s", i ? "" : "\n", option_usage(form).text) - !i;
        if (used > 20) fprintf(out, "\n%20s", "");
        put_wrapped(out, option_help(form).text, 20 + fprintf(out, "  "), 22, width);
    }
    fprintf(out, "\n  Example: %s\n", of->example);
}

static void list_everything(FILE *out, int width)
{
    fputs("[NAME =] COMMAND ARGUMENT... [option=value...]      For more: help COMMAND\n", out);
    for (const command_group *group = command_groups; group->title; group++) {
        fprintf(out, "\n%s\n", group->title);
        for (const command *entry = group->commands; entry->name; entry++)
            put_wrapped(out, entry->summary, fprintf(out, "  %-18s ", entry->name), 21, width);
    }
    fputs("\nTopics\n", out);
    for (const help_topic *topic = help_topics; topic->name; topic++)
        put_wrapped(out, topic->summary, fprintf(out, "  help %-13s ", topic->name), 21, width);
    fputc('\n', out);
    put_wrapped(out,
                "Keys and limits: man kloupe. Files: man kloupe-formats. A first tour: man kloupe-tutorial",
                0, 0, width);
}

/* A line of a topic that starts with a space is laid out by hand. Any other is a paragraph. */
static void explain_topic(FILE *out, const help_topic *topic, int width)
{
    char paragraph[1024];
    for (const char *line = topic->text; *line; line += strcspn(line, "\n") + 1) {
        snprintf(paragraph, sizeof paragraph, "%.*s", (int)strcspn(line, "\n"), line);
        if (*line == ' ') fprintf(out, "%s\n", paragraph);
        else put_wrapped(out, paragraph, 0, 0, width);
    }
}

static void explain(call *in, FILE *out, const char *asked, int width)
{
    kl_suggestion nearest = {.misspelt = asked};
    const command *entry;
    int found = 0;
    for (int i = 0; (entry = command_at(i)); i++) {
        size_t length = strlen(asked);
        consider_command(&nearest, entry, entry->name);
        if (strncmp(entry->name, asked, length) != 0 || (entry->name[length] && entry->name[length] != ' '))
            continue;
        if (found++) fputc('\n', out);
        explain_command(out, entry, width);
    }
    for (const help_topic *topic = help_topics; topic->name; topic++) {
        kl_consider(&nearest, topic->name);
        if (strcmp(topic->name, asked) == 0 && ++found) explain_topic(out, topic, width);
    }
    if (!found)
        kl_fail(&in->job, KL_INVALID, "there is no command or topic %s.%s To list them: help", asked,
                nearest.text);
}

void run_help(call *in)
{
    FILE *out = open_text(in);
    if (!out) return;
    int width = KL_MAX(40, KL_MIN(in->session->console.width, USUAL_WIDTH) - 1);
    if (in->argument_count == 0) list_everything(out, width);
    else
        explain(in, out,
                formatted(in->argument_count > 1 ? "%s %s" : "%s", in->arguments[0]->text,
                          in->arguments[in->argument_count - 1]->text)
                    .text,
                width);
    fclose(out);
}
