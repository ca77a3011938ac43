#include "engine/similarity/terms.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "engine/core/memory.h"

const char kl_english_stopwords[] =
    "a an the this that these those some any each every all both either neither such no other another "
    "i me my mine we us our ours you your yours he him his she her hers it its they them their theirs "
    "myself yourself himself herself itself ourselves themselves "
    "who whom whose which what when where why how "
    "am is are was were be been being have has had having do does did "
    "will would shall should can could may might must "
    "of to in on at by for with from into onto about as over under between through during before after "
    "up down out off and or but nor so yet if then than because while although though until "
    "not also too very just only there here "
    "s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn shouldn couldn";

static bool is_term_character(utf8proc_int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ND;
}

/* Returns the length in bytes of the character at `at`, negated if it can be no part of a term. */
static int character_at(const char *at)
{
    if ((unsigned char)*at < 0x80)
        return (*at >= '0' && *at <= '9') || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z') ? 1 : -1;
    utf8proc_int32_t character;
    int length =
        (int)utf8proc_iterate((const utf8proc_uint8_t *)at, (utf8proc_ssize_t)strnlen(at, 4), &character);
    return length < 1 ? -1 : is_term_character(character) ? length : -length;
}

static bool store_term(kl_job *job, const char *text, int64_t length, kl_term *term)
{
    if (!kl_grow(job, &term->text, length + 1, 1)) return false;
    memcpy(term->text, text, (size_t)length);
    term->text[term->length = length] = '\0';
    return true;
}

/* Stores the text in `term` as NFC, case-folded unless `keeps_case`. Returns false, without failing the job,
 * if the text is not UTF-8. */
static bool normalise(kl_job *job, const char *text, int64_t length, bool keeps_case, kl_term *term)
{
    bool is_ascii = true;
    for (int64_t i = 0; i < length; i++) is_ascii &= (unsigned char)text[i] < 0x80;
    if (is_ascii) {
        if (!store_term(job, text, length, term)) return false;
        for (char *at = term->text; !keeps_case && *at; at++)
            if (*at >= 'A' && *at <= 'Z') *at |= 0x20;
        return true;
    }
    utf8proc_uint8_t *mapped = NULL;
    length = utf8proc_map((const utf8proc_uint8_t *)text, length, &mapped,
                          UTF8PROC_STABLE | UTF8PROC_COMPOSE | (keeps_case ? 0 : UTF8PROC_CASEFOLD));
    if (length == UTF8PROC_ERROR_NOMEM) kl_fail(job, KL_NO_MEMORY, "not enough memory");
    bool stored = length >= 0 && store_term(job, (const char *)mapped, length, term);
    free(mapped);
    return stored;
}

bool kl_next_term(kl_job *job, const char **cursor, bool keeps_case, kl_term *term)
{
    const char *start = *cursor;
    for (int length; *start && (length = character_at(start)) < 0;) start -= length;
    *cursor = start;
    for (int length; (length = character_at(*cursor)) > 0;) *cursor += length;
    return *cursor > start && normalise(job, start, *cursor - start, keeps_case, term);
}

double kl_unspaced_syllables(const char *term)
{
    static const struct {
        utf8proc_int32_t first, last;
        double syllables;
    } scripts[] = {{0x0e00, 0x0eff, 0.3}, /* Thai and Lao */
                   {0x1000, 0x109f, 0.3}, /* Myanmar */
                   {0x1780, 0x17ff, 0.3}, /* Khmer */
                   {0x3040, 0x30ff, 0.5}, /* kana */
                   {0x3400, 0x9fff, 1},   /* Han */
                   {0x20000, 0x323af, 1}};
    double syllables = 0;
    utf8proc_int32_t character;
    for (utf8proc_ssize_t length;
         *term && (length = utf8proc_iterate((const utf8proc_uint8_t *)term, -1, &character)) > 0;
         term += length)
        for (int i = 0; character > 0x7f && i < KL_LENGTH(scripts); i++)
            if (character >= scripts[i].first && character <= scripts[i].last)
                syllables += scripts[i].syllables;
    return syllables;
}

bool kl_fold(kl_job *job, const char *word, kl_term *folded)
{
    int64_t length = (int64_t)strlen(word), widened = 0;
    if (normalise(job, word, length, false, folded)) return true;
    utf8proc_uint8_t *wide = kl_allocate(job, length, 2);
    for (int64_t i = 0; wide && i < length; i++)
        widened += utf8proc_encode_char((unsigned char)word[i], wide + widened);
    bool done = wide && normalise(job, (const char *)wide, widened, false, folded);
    kl_free(wide);
    return done;
}
