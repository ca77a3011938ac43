/* Apache Arrow reads and writes the files, and their data passes to and from C as Arrow C streams. */
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fcntl.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <numeric>

#include "formats/arrow/module/module.h"

using arrow::Result;
using arrow::Status;
using Batch = std::shared_ptr<arrow::RecordBatch>;
using File = std::shared_ptr<arrow::io::RandomAccessFile>;
using Reader = std::shared_ptr<arrow::RecordBatchReader>;
using Readers = std::vector<Reader>;
using Leaves = std::map<int, std::vector<int>>; /* Parquet's own columns, which are flat, for each stream */

/* No exception may pass into C. */
template <typename Work>
static auto caught(Work work) -> decltype(work())
{
    try {
        return work();
    } catch (const std::bad_alloc &) {
        return Status::OutOfMemory("an allocation failed");
    } catch (const std::exception &failure) {
        return Status::IOError(failure.what());
    }
}

static bool succeeded(const Status &status, kl_arrow_error *error)
{
    error->lacks_memory = status.IsOutOfMemory();
    snprintf(error->message, sizeof error->message, "%s", status.ToStringWithoutContextLines().c_str());
    return status.ok();
}

/* Makes a reader of `batch_at`, which gives batches by their numbers, and then null. Other threads decode the
 * next `ahead` batches while the caller copies one. */
template <typename Batches>
static Result<Reader> reader_of(std::shared_ptr<arrow::Schema> schema, int ahead, Batches batch_at)
{
    auto pending = std::make_shared<std::deque<std::future<Result<Batch>>>>();
    auto next = std::make_shared<int>(0);
    auto take = [=] {
        Result<Batch> batch = pending->empty() ? batch_at((*next)++) : pending->front().get();
        if (!pending->empty()) pending->pop_front();
        while (batch.ok() && *batch && std::ssize(*pending) < ahead)
            pending->push_back(std::async(std::launch::async, batch_at, (*next)++));
        return batch;
    };
    return arrow::RecordBatchReader::MakeFromIterator(
        arrow::MakeFunctionIterator([=] { return caught(take); }), schema);
}

/* Strings that are stored as indices into a dictionary are read as such. */
static bool has_only_indices(const parquet::ColumnChunkMetaData &chunk)
{
    return chunk.has_dictionary_page() && std::ranges::none_of(chunk.encoding_stats(), [](const auto &pages) {
               return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
                      pages.encoding != parquet::Encoding::RLE_DICTIONARY &&
                      pages.encoding != parquet::Encoding::PLAIN_DICTIONARY;
           });
}

/* Batches are small, so that no column is ever whole in Arrow's memory. The first row group stands for all.
 */
static parquet::ArrowReaderProperties decoding_for(const parquet::FileMetaData &metadata,
                                                   const Leaves &columns)
{
    constexpr double values_a_batch = 1 << 20;
    parquet::ArrowReaderProperties decoding;
    decoding.set_pre_buffer(false);
    decoding.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO); /* nanoseconds end in 2262 */
    const auto group = metadata.num_row_groups() ? metadata.RowGroup(0) : nullptr;
    if (!group || group->num_rows() <= 0) return decoding;
    double values_a_row = 1;
    for (const auto &column : columns)
        for (int leaf : column.second) {
            const auto chunk = group->ColumnChunk(leaf);
            values_a_row += std::max(0.0, double(chunk->num_values()) / double(group->num_rows()));
            decoding.set_read_dictionary(leaf, chunk->type() == parquet::Type::BYTE_ARRAY &&
                                                   has_only_indices(*chunk));
        }
    decoding.set_batch_size(std::clamp(int64_t(values_a_batch / values_a_row), int64_t(256), int64_t(65536)));
    return decoding;
}

/* A column that has `threads` to itself decodes several row groups at once, if they are a small part of it.
 */
static Result<Reader> open_leaves(const std::shared_ptr<parquet::arrow::FileReader> &file,
                                  const std::vector<int> &leaves, int threads)
{
    std::vector<int> groups(file->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    ARROW_ASSIGN_OR_RAISE(Reader batches, file->GetRecordBatchReader(groups, leaves));
    const int at_once = std::min(threads, file->num_row_groups() / 16);
    if (at_once < 2)
        return reader_of(batches->schema(), threads > 1,
                         [both = std::pair(file, batches)](int) { return both.second->Next(); });
    return reader_of(batches->schema(), at_once, [=](int group) -> Result<Batch> {
        if (group >= file->num_row_groups()) return Batch();
        ARROW_ASSIGN_OR_RAISE(auto part, file->GetRecordBatchReader({group}, leaves));
        ARROW_ASSIGN_OR_RAISE(auto table, part->ToTable());
        return table->CombineChunksToBatch();
    });
}

static Result<Readers> open_parquet(const File &file, kl_arrow_request request, int64_t *rows)
{
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(file, pages));
    const auto metadata = builder.raw_reader()->metadata();
    for (int group = 0; group < metadata->num_row_groups(); group++)
        if (__builtin_add_overflow(*rows, metadata->RowGroup(group)->num_rows(), rows) || *rows < 0)
            return Status::Invalid("the number of rows is out of range");

    Leaves columns;
    for (int leaf = 0; leaf < metadata->num_columns(); leaf++) {
        const int column =
            metadata->schema()->group_node()->FieldIndex(*metadata->schema()->GetColumnRoot(leaf));
        if (!request.wanted || request.wanted[column]) columns[request.wanted ? column : 0].push_back(leaf);
    }
    if (columns.empty()) return Status::Invalid("it has no column");
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<parquet::arrow::FileReader> owner,
                          builder.properties(decoding_for(*metadata, columns))->Build());
    Readers readers;
    for (const auto &column : columns) {
        ARROW_ASSIGN_OR_RAISE(readers.emplace_back(),
                              open_leaves(owner, column.second, request.threads / int(columns.size())));
    }
    return readers;
}

/* Arrow takes an IPC file's offsets on trust, and so would the importer. */
static Result<Batch> validated(const Result<Batch> &batch)
{
    if (batch.ok() && *batch) ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
    return batch;
}

template <typename Ipc>
static Result<std::shared_ptr<Ipc>> open_ipc(const File &file, kl_arrow_request request)
{
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = request.threads > 1;
    ARROW_ASSIGN_OR_RAISE(auto whole, Ipc::Open(file, options));
    for (int i = 0; i < whole->schema()->num_fields(); i++)
        if (!request.wanted || request.wanted[i]) options.included_fields.push_back(i);
    ARROW_RETURN_NOT_OK(file->Seek(0));
    return Ipc::Open(file, options);
}

static Result<Reader> open_ipc_file(const File &file, kl_arrow_request request, int64_t *rows)
{
    ARROW_ASSIGN_OR_RAISE(auto batches, open_ipc<arrow::ipc::RecordBatchFileReader>(file, request));
    ARROW_ASSIGN_OR_RAISE(*rows, batches->CountRows());
    return reader_of(batches->schema(), 0, [batches](int number) {
        return number < batches->num_record_batches() ? validated(batches->ReadRecordBatch(number)) : Batch();
    });
}

static Result<Reader> open_ipc_stream(const File &file, kl_arrow_request request, int64_t *rows)
{
    ARROW_ASSIGN_OR_RAISE(auto batches, open_ipc<arrow::ipc::RecordBatchStreamReader>(file, request));
    *rows = -1;
    return reader_of(batches->schema(), 0, [batches](int) { return validated(batches->Next()); });
}

static Status read_file(kl_arrow_request request, kl_arrow_reply *reply)
{
    ARROW_ASSIGN_OR_RAISE(File file,
                          arrow::io::ReadableFile::Open(fcntl(request.descriptor, F_DUPFD_CLOEXEC, 0)));
    ARROW_ASSIGN_OR_RAISE(auto head, file->ReadAt(0, 4));
    ARROW_RETURN_NOT_OK(file->Seek(0));
    Readers readers(1);
    reply->rows = 0;
    if (head->ToString() == "ARRO") {
        ARROW_ASSIGN_OR_RAISE(readers[0], open_ipc_file(file, request, &reply->rows));
    } else if (head->ToString() == "\xff\xff\xff\xff") {
        ARROW_ASSIGN_OR_RAISE(readers[0], open_ipc_stream(file, request, &reply->rows));
    } else {
        ARROW_ASSIGN_OR_RAISE(readers, open_parquet(file, request, &reply->rows));
    }
    for (size_t i = 0; i < readers.size(); i++)
        ARROW_RETURN_NOT_OK(arrow::ExportRecordBatchReader(readers[i], &reply->streams[i]));
    reply->stream_count = int64_t(readers.size());
    return Status::OK();
}

static Status write_file(int descriptor, ArrowArrayStream *stream)
{
    ARROW_ASSIGN_OR_RAISE(Reader batches, arrow::ImportRecordBatchReader(stream));
    ARROW_ASSIGN_OR_RAISE(auto file,
                          arrow::io::FileOutputStream::Open(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    parquet::WriterProperties::Builder pages;
    pages.compression(arrow::Compression::SNAPPY);
    for (const auto &field : batches->schema()->fields())
        if (arrow::is_floating(field->type()->id())) pages.disable_dictionary(field->name());
    ARROW_ASSIGN_OR_RAISE(auto writer,
                          parquet::arrow::FileWriter::Open(
                              *batches->schema(), arrow::default_memory_pool(), file, pages.build(),
                              parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    for (const Result<Batch> &batch : *batches) {
        ARROW_RETURN_NOT_OK(batch);
        ARROW_RETURN_NOT_OK(writer->NewBufferedRowGroup());
        ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(**batch));
    }
    ARROW_RETURN_NOT_OK(writer->Close());
    return file->Close();
}

extern "C" __attribute__((visibility("default"))) const kl_arrow_module kl_arrow = {
    KL_ARROW_VERSION,
    [](kl_arrow_request request, kl_arrow_reply *reply, kl_arrow_error *error) {
        return succeeded(caught([=] { return read_file(request, reply); }), error);
    },
    [](int descriptor, ArrowArrayStream *stream, kl_arrow_error *error) {
        return succeeded(caught([=] { return write_file(descriptor, stream); }), error);
    }};
