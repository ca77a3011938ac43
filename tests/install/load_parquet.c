/* Loads x.parquet through libkloupe, which must find the module for that. */
#include <kloupe.h>
#include <stdio.h>

int main(void)
{
    kl_session *session = kl_session_open();
    kl_value *table = NULL;
    const kl_status status =
        kl_run(session, "load", (const kl_argument[]){{.text = "x.parquet"}, {0}}, NULL, &table);
    if (status != KL_OK) fprintf(stderr, "%s\n", kl_session_error(session));
    kl_value_free(table);
    kl_session_close(session);
    return status != KL_OK;
}
