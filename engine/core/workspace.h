/* Values by name, in the order that the names were first used. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    char *name;
    kl_value *value; /* NULL if no assignment to the name has yet succeeded */
    bool spoiled;    /* its last assignment failed */
    int64_t serial;  /* rises along the workspace's bindings */
} kl_binding;

typedef struct {
    kl_binding *bindings;
    int count;

    /* A name is found by its hash, and then its binding by its serial, which dropping another does not
     * change. */
    kl_texts *names;  /* every name that has been bound */
    int64_t *serials; /* [name]: of its latest binding */
    int64_t last_serial;
} kl_workspace;

/* NULL if the name has never been used. */
kl_binding *kl_look_up(const kl_workspace *workspace, const char *name);

/* Binds a name to a value, which it retains. A NULL value marks the name as spoiled, and keeps its old
 * value. */
kl_status kl_bind(kl_job *job, kl_workspace *workspace, const char *name, kl_value *value);

void kl_unbind(kl_workspace *workspace, const char *name);

void kl_workspace_free(kl_workspace *workspace);
