/* Parses one XML part of a workbook's archive, with expat. Names come without their namespaces' prefixes. */
#pragma once

#include "formats/zip_archive.h"

typedef struct kl_xml kl_xml;

/* A part's reader makes this the first member of its own struct, and sets the members up to `end`. */
struct kl_xml {
    kl_job *job;
    const kl_input *input;
    zip_t *zip;
    void (*start)(kl_xml *own, const char *name, const char **attributes);
    void (*end)(kl_xml *own, const char *name); /* may be NULL */
    bool is_done;                               /* set it to stop the parse */

    /* What the elements <t> and <v> have held since `length` was last set to 0. Phonetic guides are left out.
     */
    char *text;
    int64_t length;
    bool is_in_text, is_in_phonetics;
};

/* Fails the job if the part is absent or damaged. */
kl_status kl_parse_xml(kl_xml *reader, const char *part);

/* Returns an attribute's value, or "" if it is absent. */
const char *kl_xml_attribute(const char **attributes, const char *name);

/* Returns the gathered text, with escapes like _x000D_ decoded and a NUL after it, and updates `length`. */
const char *kl_xml_text(kl_xml *reader);

/* Fails the job: the workbook is damaged, as `what` says. */
void kl_refuse_workbook(const kl_xml *reader, const char *what);
