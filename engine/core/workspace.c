#include "engine/core/workspace.h"

#include <stdlib.h>

#include "engine/core/memory.h"

static int by_serial(const void *serial, const void *binding)
{
    const int64_t a = *(const int64_t *)serial, b = ((const kl_binding *)binding)->serial;
    return (a > b) - (a < b);
}

kl_binding *kl_look_up(const kl_workspace *workspace, const char *name)
{
    const int64_t number = workspace->count ? kl_texts_find(workspace->names, name) : -1;
    if (number < 0) return NULL;
    return bsearch(&workspace->serials[number], workspace->bindings, (size_t)workspace->count,
                   sizeof(kl_binding), by_serial);
}

static kl_binding *new_binding(kl_job *job, kl_workspace *workspace, const char *name)
{
    const size_t length = strlen(name);
    if (!workspace->names) workspace->names = kl_texts_new(job);
    if (!workspace->names || !kl_grow(job, &workspace->bindings, workspace->count + 1, sizeof(kl_binding)) ||
        !kl_grow(job, &workspace->serials, workspace->names->count + 1, sizeof *workspace->serials))
        return NULL;
    const int32_t number = kl_texts_intern(job, workspace->names, name, (int64_t)length);
    char *copy = kl_allocate(job, (int64_t)length + 1, 1);
    if (!copy) return NULL;
    kl_binding *binding = &workspace->bindings[workspace->count++];
    *binding = (kl_binding){.name = memcpy(copy, name, length + 1), .serial = ++workspace->last_serial};
    workspace->serials[number] = binding->serial;
    return binding;
}

kl_status kl_bind(kl_job *job, kl_workspace *workspace, const char *name, kl_value *value)
{
    kl_binding *binding = kl_look_up(workspace, name);
    if (!binding) binding = new_binding(job, workspace, name);
    if (!binding) return job->status;
    binding->spoiled = !value;
    if (value) {
        kl_retain(value);
        kl_release(binding->value);
        binding->value = value;
    }
    return KL_OK;
}

void kl_unbind(kl_workspace *workspace, const char *name)
{
    kl_binding *binding = kl_look_up(workspace, name);
    if (!binding) return;
    kl_release(binding->value);
    kl_free(binding->name);
    kl_binding *end = workspace->bindings + --workspace->count;
    memmove(binding, binding + 1, (size_t)(end - binding) * sizeof *binding);
}

void kl_workspace_free(kl_workspace *workspace)
{
    while (workspace->count) kl_unbind(workspace, workspace->bindings[workspace->count - 1].name);
    kl_free(workspace->bindings);
    kl_free(workspace->serials);
    kl_texts_release(workspace->names);
    *workspace = (kl_workspace){0};
}
