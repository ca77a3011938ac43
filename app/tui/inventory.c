#include "app/tui/inventory.h"

#include <stdlib.h>

#include "app/render/table.h"
#include "app/shell/call.h"
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"

static inventory_entry entry_for(const kl_binding *binding)
{
    const kl_value *value = binding->value;
    inventory_entry entry = {strdup(binding->name),
                             summary_of(value),
                             kl_footprint(value),
                             kl_is_on_gpu(value),
                             kl_is_lazy(value) && !kl_sparse_of(value) && !kl_is_only_on_gpu(value),
                             calloc((size_t)value->field_count + 1, sizeof *entry.fields),
                             0};
    for (int i = 0; entry.fields && value->kind != KL_SEQUENCES && i < value->field_count; i++) {
        if (!is_nameable(&value->fields[i])) continue;
        entry.fields[entry.field_count] = strdup(value->fields[i].name);
        entry.field_count += entry.fields[entry.field_count] != NULL;
    }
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
