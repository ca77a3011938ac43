#include "formats/xlsx/xml.h"

#include <expat.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/core/memory.h"

static const char *local_name(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *kl_xml_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(local_name(attributes[0]), name) == 0) return attributes[1];
    return "";
}

static bool goes_on(const kl_xml *reader)
{
    return !reader->is_done && reader->job->status == KL_OK;
}

static void on_start(void *state, const char *name, const char **attributes)
{
    kl_xml *reader = state;
    name = local_name(name);
    if (strcmp(name, "rPh") == 0) reader->is_in_phonetics = true;
    reader->is_in_text = !reader->is_in_phonetics && (strcmp(name, "t") == 0 || strcmp(name, "v") == 0);
    if (goes_on(reader)) reader->start(reader, name, attributes);
}

static void on_end(void *state, const char *name)
{
    kl_xml *reader = state;
    name = local_name(name);
    if (strcmp(name, "rPh") == 0) reader->is_in_phonetics = false;
    reader->is_in_text = false;
    if (goes_on(reader) && reader->end) reader->end(reader, name);
}

static void on_text(void *state, const char *text, int length)
{
    kl_xml *reader = state;
    if (!reader->is_in_text || !kl_grow(reader->job, &reader->text, reader->length + length + 1, 1)) return;
    memcpy(reader->text + reader->length, text, (size_t)length);
    reader->length += length;
}

/* Returns the character that _xHHHH_ stands for, or 0. */
static int32_t escaped_character(const char *at)
{
    if (at[0] != '_' || at[1] != 'x' || strspn(at + 2, "0123456789ABCDEFabcdef") != 4 || at[6] != '_')
        return 0;
    const int32_t character = (int32_t)strtol(at + 2, NULL, 16);
    return utf8proc_codepoint_valid(character) ? character : 0;
}

const char *kl_xml_text(kl_xml *reader)
{
    if (reader->length == 0) return "";
    char *to = reader->text;
    to[reader->length] = '\0';
    for (const char *at = reader->text; *at;) {
        const int32_t character = escaped_character(at);
        if (character) to += utf8proc_encode_char(character, (utf8proc_uint8_t *)to);
        else *to++ = *at;
        at += character ? strlen("_x000D_") : 1;
    }
    *to = '\0';
    reader->length = to - reader->text;
    return reader->text;
}

void kl_refuse_workbook(const kl_xml *reader, const char *what)
{
    kl_fail(reader->job, KL_FILE_ERROR,
            "%s is damaged, or is not an .xlsx workbook (%s). Fetch or save it again", reader->input->path,
            what);
}

static void feed(kl_xml *reader, XML_Parser parser, zip_file_t *file, double size)
{
    char piece[1 << 16];
    for (int64_t got = 1, done = 0; got > 0 && goes_on(reader); done += got) {
        got = zip_fread(file, piece, sizeof piece);
        if (got < 0) kl_refuse_workbook(reader, zip_file_strerror(file));
        else if (XML_Parse(parser, piece, (int)got, got == 0) == XML_STATUS_ERROR)
            kl_refuse_workbook(reader, XML_ErrorString(XML_GetErrorCode(parser)));
        kl_advance(reader->job, (double)done / KL_MAX(size, (double)done + 1));
    }
}

kl_status kl_parse_xml(kl_xml *reader, const char *part)
{
    if (reader->job->status != KL_OK) return reader->job->status;
    zip_stat_t about = {0};
    zip_stat(reader->zip, part, ZIP_FL_NOCASE, &about);
    zip_file_t *file = zip_fopen(reader->zip, part, ZIP_FL_NOCASE);
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        kl_fail(reader->job, KL_NO_MEMORY, "there is not enough memory to read %s", reader->input->path);
    if (!file) kl_refuse_workbook(reader, "a part is missing");
    if (file && parser) {
        XML_SetUserData(parser, reader);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
        feed(reader, parser, file, (double)about.size);
    }
    XML_ParserFree(parser);
    if (file) zip_fclose(file);
    kl_free(reader->text);
    reader->text = NULL;
    return reader->job->status;
}
