#include "engine/core/workspace.h"

#include "engine/core/memory.h"

kl_binding *kl_look_up(const kl_workspace *workspace, const char *name)
{
    for (int i = 0; i < workspace->count; i++)
        if (strcmp(workspace->bindings[i].name, name) == 0) return &workspace->bindings[i];
    return NULL;
}

kl_status kl_bind(kl_job *job, kl_workspace *workspace, const char *name, kl_value *value)
{
    kl_binding *binding = kl_look_up(workspace, name);
    if (!binding) {
        if (!kl_grow(job, &workspace->bindings, workspace->count + 1, sizeof *binding)) return job->status;
        char *copy = kl_allocate(job, (int64_t)strlen(name) + 1, 1);
        if (!copy) return job->status;
        binding = &workspace->bindings[workspace->count++];
        *binding = (kl_binding){.name = memcpy(copy, name, strlen(name) + 1)};
    }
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
    workspace->bindings = NULL;
}
