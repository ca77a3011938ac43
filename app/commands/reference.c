/* The command table and the topics as a man page. */
#include "app/commands/commands.h"
#include "app/render/text.h"

static void roff_line(FILE *out, const char *request, const char *text, size_t length)
{
    fprintf(out, "%s%s", request, *text == '.' || *text == '\'' ? "\\&" : "");
    for (const char *at = text; (size_t)(at - text) < length && *at; at++) {
        if (*at == '\\' || *at == '-') fputs(*at == '-' ? "\\-" : "\\e", out);
        else fputc(*at, out);
        if (*at == '|') fputs("\\:", out);
    }
    fputc('\n', out);
}

static void reference_command(FILE *out, const command *of)
{
    const option *form;
    roff_line(out, ".SS ", synopsis_of(of).text, sizeof(kl_small_string));
    roff_line(out, "", formatted("%s.", of->summary).text, sizeof(kl_small_string));
    roff_line(out, "", of->details, strlen(of->details));
    for (int i = 0; (form = option_at(of, i)); i++) {
        roff_line(out, ".TP\n.B ", option_usage(form).text, sizeof(kl_small_string));
        roff_line(out, "", option_help(form).text, sizeof(kl_small_string));
    }
    roff_line(out, ".PP\nExample:\n.B ", of->example, strlen(of->example));
}

void write_reference(FILE *out)
{
    fputs(".\\\" Made from the command table by: kloupe --reference\n.TH KLOUPE-COMMANDS 7 \"\" "
          "\"kloupe " KL_VERSION "\"\n.ad l\n.nh\n.nr HY 0\n"
          ".SH NAME\nkloupe-commands \\- every command of kloupe, with its options\n",
          out);
    for (const command_group *group = command_groups; group->title; group++) {
        fprintf(out, ".SH \"%s\"\n", group->title);
        for (const command *entry = group->commands; entry->name; entry++) reference_command(out, entry);
    }
    for (const help_topic *topic = help_topics; topic->name; topic++) {
        fprintf(out, ".SH \"%s\"\n", topic->summary);
        for (const char *line = topic->text; *line; line += strcspn(line, "\n") + 1) {
            if (*line == '\n') fputs(".PP\n", out);
            else roff_line(out, *line == ' ' ? ".nf\n" : ".fi\n", line, strcspn(line, "\n"));
        }
    }
    fputs(".fi\n.SH \"SEE ALSO\"\n.BR kloupe (1)\n", out);
}
