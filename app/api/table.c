/* The command table, as kloupe.h lists it. */
#include <string.h>

#include "app/shell/command.h"
#include "engine/kloupe.h"

static const char *const type_names[] = {[OPTION_INTEGER] = "integer",
                                         [OPTION_NUMBER] = "number",
                                         [OPTION_SIZE] = "size",
                                         [OPTION_FLAG] = "flag",
                                         [OPTION_CHOICE] = "choice",
                                         [OPTION_RANGE] = "range",
                                         [OPTION_INTERVAL] = "interval",
                                         [OPTION_LIST] = "list",
                                         [OPTION_SHAPE] = "shape",
                                         [OPTION_DEVICE] = "device",
                                         [OPTION_TEXT] = "text",
                                         [OPTION_COLUMNS] = "columns",
                                         [OPTION_STATES] = "states",
                                         [OPTION_VALUE] = "value",
                                         [OPTION_FILE] = "file",
                                         [OPTION_OBJECT] = "object",
                                         [OPTION_EXPRESSION] = "expression",
                                         [OPTION_CONDITION] = "condition"};

int kl_list_command(int index, kl_command_info *info)
{
    for (const command_group *group = command_groups; info && group->title; group++) {
        for (const command *entry = group->commands; entry->name; entry++) {
            if (index-- != 0) continue;
            *info = (kl_command_info){entry->name,    group->title,   entry->arguments,
                                      entry->summary, entry->details, entry->example};
            return 1;
        }
    }
    return 0;
}

int kl_list_option(const char *command_name, int index, kl_option_info *info)
{
    const command *entry;
    for (int i = 0; command_name && info && (entry = command_at(i)); i++) {
        const option *form = strcmp(entry->name, command_name) == 0 ? option_at(entry, index) : NULL;
        if (!form) continue;
        *info = (kl_option_info){form->name, type_names[form->type], form->help, form->default_text,
                                 form->choices};
        return 1;
    }
    return 0;
}
