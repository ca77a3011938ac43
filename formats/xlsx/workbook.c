#include "formats/xlsx/workbook.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/core/memory.h"

/* A part's links to other parts. */
typedef struct {
    kl_xml xml;
    const char *source;
    int folder_length; /* of `source`, with its slash */
    kl_texts *ids, *kinds, *parts;
} relationships;

typedef struct {
    kl_xml xml;
    kl_workbook *book;
    const relationships *links;
    kl_texts *format_ids; /* the workbook's own number formats, and what each shows */
    uint8_t *formats;
    bool is_in_cell_styles;
} part_reader;

static void add_text(kl_job *job, kl_texts *texts, const char *text)
{
    kl_texts_add(job, texts, text, (int64_t)strlen(text));
}

static void start_relationship(kl_xml *own, const char *name, const char **attributes)
{
    relationships *links = (relationships *)own;
    const char *target = kl_xml_attribute(attributes, "Target"),
               *kind = strrchr(kl_xml_attribute(attributes, "Type"), '/');
    if (strcmp(name, "Relationship") != 0 || !kind) return;
    char part[512];
    snprintf(part, sizeof part, "%.*s%s", *target == '/' ? 0 : links->folder_length, links->source,
             target + (*target == '/'));
    add_text(own->job, links->ids, kl_xml_attribute(attributes, "Id"));
    add_text(own->job, links->kinds, kind + 1);
    add_text(own->job, links->parts, part);
}

/* `source` is a part, or "" for the archive itself. */
static relationships read_relationships(const kl_workbook *book, const char *source)
{
    kl_job *job = book->archive.job;
    const char *slash = strrchr(source, '/');
    relationships links = {
        book->archive,     source,           slash ? (int)(slash + 1 - source) : 0, kl_texts_new(job),
        kl_texts_new(job), kl_texts_new(job)};
    char part[600];
    snprintf(part, sizeof part, "%.*s_rels/%s.rels", links.folder_length, source,
             source + links.folder_length);
    links.xml.start = start_relationship;
    kl_parse_xml(&links.xml, part);
    return links;
}

static void free_relationships(relationships *links)
{
    kl_texts_release(links->ids);
    kl_texts_release(links->kinds);
    kl_texts_release(links->parts);
}

/* Returns NULL if there is no such part, or the job has failed. */
static const char *part_of_kind(const relationships *links, const char *kind)
{
    const int64_t link = links->xml.job->status == KL_OK ? kl_texts_find(links->kinds, kind) : -1;
    return link < 0 ? NULL : kl_text(links->parts, link);
}

static void start_in_workbook(kl_xml *own, const char *name, const char **attributes)
{
    const part_reader *reader = (part_reader *)own;
    kl_workbook *book = reader->book;
    const char *epoch = kl_xml_attribute(attributes, "date1904");
    if (strcmp(name, "workbookPr") == 0) book->counts_from_1904 |= *epoch == '1' || *epoch == 't';
    if (strcmp(name, "sheet") != 0) return;
    const int64_t link = kl_texts_find(reader->links->ids, kl_xml_attribute(attributes, "id")),
                  count = book->sheet_names->count;
    if (link < 0 || strcmp(kl_text(reader->links->kinds, link), "worksheet") != 0 ||
        !kl_grow(own->job, &book->is_hidden, count + 1, sizeof *book->is_hidden))
        return;
    book->is_hidden[count] = strcasestr(kl_xml_attribute(attributes, "state"), "hidden");
    add_text(own->job, book->sheet_names, kl_xml_attribute(attributes, "name"));
    add_text(own->job, book->sheet_parts, kl_text(reader->links->parts, link));
}

static void start_in_strings(kl_xml *own, const char *name, const char **attributes)
{
    (void)attributes;
    if (strcmp(name, "si") == 0) own->length = 0;
}

static void end_in_strings(kl_xml *own, const char *name)
{
    if (strcmp(name, "si") == 0) add_text(own->job, ((part_reader *)own)->book->strings, kl_xml_text(own));
}

/* A format code is like yyyy-mm-dd, [h]:mm or [Red]0.0 "days". An m alone is a month. */
static uint8_t shown_by_code(const char *code)
{
    int shown = 0;
    bool has_m = false;
    for (const char *at = code; *at; at += *at != '\0') {
        const int letter = tolower((unsigned char)*at);
        if (letter == '[' && at[1 + strspn(at + 1, "hmsHMS")] == ']') shown |= KL_SHOWS_ELAPSED;
        if (letter == '"' || letter == '[') at = strchrnul(at + 1, letter == '"' ? '"' : ']');
        if (strchr("\\_*", letter)) at++;
        if (letter == 'y' || letter == 'd') shown |= KL_SHOWS_DATE;
        if (letter == 'h' || letter == 's') shown |= KL_SHOWS_TIME;
        has_m |= letter == 'm';
    }
    return (uint8_t)(!shown && has_m ? KL_SHOWS_DATE : shown);
}

/* The built-in formats from 27 on, but for 45 to 47, are those of East Asian and Thai versions. */
static uint8_t shown_by_built_in(long id)
{
    static const struct {
        uint8_t first, last, shown;
    } ranges[] = {{14, 17, KL_SHOWS_DATE}, {18, 21, KL_SHOWS_TIME}, {22, 22, KL_SHOWS_DATE | KL_SHOWS_TIME},
                  {32, 33, KL_SHOWS_TIME}, {27, 36, KL_SHOWS_DATE}, {46, 46, KL_SHOWS_ELAPSED},
                  {45, 47, KL_SHOWS_TIME}, {50, 58, KL_SHOWS_DATE}, {71, 81, KL_SHOWS_DATE}};
    for (int i = 0; i < KL_LENGTH(ranges); i++)
        if (id >= ranges[i].first && id <= ranges[i].last) return ranges[i].shown;
    return 0;
}

static void start_in_styles(kl_xml *own, const char *name, const char **attributes)
{
    part_reader *reader = (part_reader *)own;
    kl_workbook *book = reader->book;
    const char *id = kl_xml_attribute(attributes, "numFmtId");
    if (strcmp(name, "cellXfs") == 0) reader->is_in_cell_styles = true;
    if (strcmp(name, "numFmt") == 0 &&
        kl_grow(own->job, &reader->formats, reader->format_ids->count + 1, 1)) {
        const int32_t format = kl_texts_intern(own->job, reader->format_ids, id, (int64_t)strlen(id));
        if (format >= 0) reader->formats[format] = shown_by_code(kl_xml_attribute(attributes, "formatCode"));
    }
    if (strcmp(name, "xf") == 0 && reader->is_in_cell_styles &&
        kl_grow(own->job, &book->styles, book->style_count + 1, 1)) {
        const int64_t format = kl_texts_find(reader->format_ids, id);
        book->styles[book->style_count++] =
            format < 0 ? shown_by_built_in(strtol(id, NULL, 10)) : reader->formats[format];
    }
}

static void end_in_styles(kl_xml *own, const char *name)
{
    if (strcmp(name, "cellXfs") == 0) own->is_done = true;
}

/* Does nothing if `part` is NULL. */
static void read_part(kl_workbook *book, const relationships *links, const char *part,
                      void (*start)(kl_xml *, const char *, const char **),
                      void (*end)(kl_xml *, const char *))
{
    part_reader reader = {book->archive, book, links, .format_ids = kl_texts_new(book->archive.job)};
    reader.xml.start = start;
    reader.xml.end = end;
    if (part) kl_parse_xml(&reader.xml, part);
    kl_texts_release(reader.format_ids);
    kl_free(reader.formats);
}

kl_status kl_workbook_open(kl_job *job, const kl_input *input, kl_workbook *book)
{
    *book = (kl_workbook){{.job = job, input, kl_open_zip(job, input, "an .xlsx workbook")},
                          kl_texts_new(job),
                          kl_texts_new(job),
                          .strings = kl_texts_new(job)};
    kl_begin_step(job, 0);
    relationships root = read_relationships(book, "");
    const char *main_part = part_of_kind(&root, "officeDocument");
    relationships links = read_relationships(book, main_part ? main_part : "");
    read_part(book, &links, main_part, start_in_workbook, NULL);
    read_part(book, &links, part_of_kind(&links, "styles"), start_in_styles, end_in_styles);
    kl_begin_step(job, 0.2);
    read_part(book, &links, part_of_kind(&links, "sharedStrings"), start_in_strings, end_in_strings);
    if (job->status == KL_OK && book->sheet_names->count == 0)
        kl_refuse_workbook(&book->archive, "it has no worksheet");
    free_relationships(&links);
    free_relationships(&root);
    return job->status;
}

void kl_workbook_close(kl_workbook *book)
{
    if (book->archive.zip) zip_discard(book->archive.zip);
    kl_texts_release(book->sheet_names);
    kl_texts_release(book->sheet_parts);
    kl_texts_release(book->strings);
    kl_free(book->is_hidden);
    kl_free(book->styles);
}
