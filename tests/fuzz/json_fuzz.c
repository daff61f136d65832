#include "decoding.h"

#include "format/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_scratch scratch = {0};
    weir_bytes input = weir_bytes_of(data, size);
    const weir_type *columns = sample_columns(&scratch.pool, true);
    bool decodes = check_decoding("JSON", (weir_encoding){.columns = columns}, input);
    decodes |=
        check_decoding("JSON", (weir_encoding){.columns = columns, .times = WEIR_TIMES_ISO}, input);
    /* What others write may have an envelope, whose schema the codec keeps for the next read. */
    weir_encoding foreign = {.format = weir_format_find("JSON"),
                             .columns = columns,
                             .conventions = &(weir_conventions){0}};
    weir_codec *codec = weir_codec_new(&foreign);
    weir_value *values = NULL;
    bool reads = weir_codec_read(codec, input, &values);
    if (reads != weir_codec_read(codec, input, &values)) abort();
    decodes |= reads;
    weir_codec_free(codec);
    const weir_type *single =
        weir_type_struct(&scratch.pool, &columns->fields[size % columns->field_count], 1);
    decodes |= check_decoding("JSON", (weir_encoding){.columns = single, .bare = true}, input);
    const weir_json *tree = weir_json_parse(&scratch, input, NULL);
    if (decodes && !tree) abort();
    if (tree && !weir_json_parse_binary(&scratch, input, NULL)) abort();
    weir_pool_release(&scratch.pool);
    return 0;
}
