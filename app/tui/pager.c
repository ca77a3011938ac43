#include "app/tui/pager.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "app/render/page.h"
#include "app/render/text.h"

static const kl_binding *binding_of(const kl_workspace *workspace, uint64_t serial)
{
    for (int i = 0; i < workspace->count; i++)
        if (workspace->bindings[i].value && workspace->bindings[i].value->serial == serial)
            return &workspace->bindings[i];
    return NULL;
}

/* The rows of a lazy array may be slow to come, so they wait until the worker is idle. */
figure *first_page(call *ended)
{
    const outcome *made = &ended->made;
    const kl_binding *shown =
        made->shown ? binding_of(&ended->session->workspace, made->shown->serial) : NULL;
    const kl_value *value = shown ? shown->value : ended->name ? made->value : NULL;
    figure *page = value && has_pages(value) ? start_pages(shown ? shown->name : ended->name, value) : NULL;
    if (!page || kl_is_lazy(value)) return page;
    kl_job job;
    kl_job_begin(&job, &ended->session->context);
    turn_page(&job, value, (viewport){0}, page);
    kl_job_free(&job);
    return page;
}

static figure **table_view(shared_state *shared, int64_t number)
{
    if (number < KL_MAX(0, shared->figure_count - MAX_FIGURES) || number >= shared->figure_count) return NULL;
    figure **place = &shared->figures[number % MAX_FIGURES];
    return (*place)->kind == FIGURE_OF_PAGE && !(*place)->page.is_lost ? place : NULL;
}

void ask_for_page(shared_state *shared, int64_t number, viewport view)
{
    page_request *asked = &shared->page;
    bool is_same = asked->figure == number && asked->view.row == view.row &&
                   asked->view.column == view.column && asked->view.columns == view.columns;
    if (is_same || view.rows == 0 || !table_view(shared, number)) return;
    *asked = (page_request){number, view, .is_open = true};
    atomic_store(&shared->interrupts_paging, true);
    pthread_cond_signal(&shared->wakes_worker);
}

/* Does a piece of the work on `next`, a copy of the figure. Returns whether to go on. */
static bool improve(kl_job *job, const kl_value *value, viewport view, figure *next)
{
    if (value && !holds_page(next, view)) turn_page(job, value, view, next);
    else if (value) return summarise_next_column(job, value, view, next);
    if (value) return true;
    next->page.is_lost = true;
    next->title = formatted("%s, since dropped or replaced", next->page.name);
    return false;
}

/* Only the worker changes the figures, so it may read them without the lock. */
void serve_page(session *in, shared_state *shared, bool is_idle)
{
    pthread_mutex_lock(&shared->lock);
    page_request asked = shared->page;
    atomic_store(&shared->interrupts_paging, is_idle && (shared->first || shared->closing));
    pthread_mutex_unlock(&shared->lock);
    figure **place = asked.is_open ? table_view(shared, asked.figure) : NULL;
    const kl_binding *binding = place ? binding_of(&in->workspace, (*place)->page.serial) : NULL;
    if (!is_idle && (!binding || kl_is_lazy(binding->value) || holds_page(*place, asked.view))) return;

    kl_job job;
    kl_job_begin(&job, &in->context);
    job.cancel = &shared->interrupts_paging;
    figure *next = place ? malloc(sizeof *next) : NULL;
    bool goes_on = next && improve(&job, binding ? binding->value : NULL, asked.view,
                                   memcpy(next, *place, sizeof *next));

    pthread_mutex_lock(&shared->lock);
    if (next && job.status == KL_OK) {
        figure *old = *place;
        *place = next;
        next = old;
    }
    if (!atomic_load(&shared->interrupts_paging)) shared->page.is_open = goes_on && job.status == KL_OK;
    pthread_mutex_unlock(&shared->lock);
    eventfd_write(shared->wakes_screen, 1);
    free(next);
    kl_job_free(&job);
}
