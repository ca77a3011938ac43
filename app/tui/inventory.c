#include "app/tui/inventory.h"

#include <stdlib.h>

#include "app/render/table.h"
#include "app/shell/call.h"
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"

enum { MAX_ARRAY_COLUMNS = 10000 }; /* an inventory is taken after every command */

static void add_field(inventory_entry *to, const char *name)
{
    to->fields[to->field_count] = strdup(name);
    to->field_count += to->fields[to->field_count] != NULL;
}

static inventory_entry entry_for(const kl_binding *binding)
{
    const kl_value *value = binding->value;
    int64_t columns = value->kind == KL_ARRAY && value->column_names
                          ? KL_MIN(value->column_names->count, MAX_ARRAY_COLUMNS)
                          : 0;
    inventory_entry entry = {strdup(binding->name),
                             summary_of(value),
                             kl_footprint(value),
                             kl_is_on_gpu(value),
                             kl_is_lazy(value) && !kl_sparse_of(value) && !kl_is_only_on_gpu(value),
                             calloc((size_t)(value->field_count + columns) + 1, sizeof *entry.fields),
                             0};
    for (int i = 0; entry.fields && value->kind != KL_SEQUENCES && i < value->field_count; i++)
        if (is_nameable(&value->fields[i])) add_field(&entry, value->fields[i].name);
    for (int i = 0; entry.fields && i < columns; i++) add_field(&entry, kl_text(value->column_names, i));
    return entry;
}

inventory take_inventory(const kl_workspace *workspace)
{
    inventory taken = {calloc((size_t)workspace->count + 1, sizeof *taken.each), 0};
    for (int i = 0; taken.each && i < workspace->count; i++) {
        if (!workspace->bindings[i].value) continue;
        taken.each[taken.count] = entry_for(&workspace->bindings[i]);
        if (taken.each[taken.count++].name) continue;
        inventory_free(&taken);
    }
    return taken;
}

const inventory_entry *find_in_inventory(const inventory *values, const char *name, size_t length)
{
    for (int i = 0; i < values->count; i++)
        if (strlen(values->each[i].name) == length && strncmp(values->each[i].name, name, length) == 0)
            return &values->each[i];
    return NULL;
}

void inventory_free(inventory *freed)
{
    for (int i = 0; i < freed->count; i++) {
        for (int j = 0; j < freed->each[i].field_count; j++) free(freed->each[i].fields[j]);
        free(freed->each[i].fields);
        free(freed->each[i].name);
    }
    free(freed->each);
    *freed = (inventory){0};
}
