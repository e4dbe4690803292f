#include <unistd.h>
#include <zip.h>

#include <deque>
#include <memory>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/npy.h"
#include "stillgraph/engine/io/npz.h"

namespace stillgraph::internal {
namespace {

absl::Status CannotWrite(zip_error_t* error) {
  if (zip_error_system_type(error) == ZIP_ET_SYS) {
    return absl::ErrnoToStatus(zip_error_code_system(error), "cannot write");
  }
  return Invalid("cannot write: ", zip_error_strerror(error));
}

// Has libzip write to a descriptor. Given a path, it would make a temporary file of its own, which
// a signal would leave behind.
struct Sink {
  static zip_int64_t Serve(void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    Sink& sink = *static_cast<Sink*>(state);
    const auto checked = [&](zip_int64_t result) {
      if (result < 0) zip_error_set(&sink.error, ZIP_ER_WRITE, errno);
      return result;
    };
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&sink.error, data, size);
      case ZIP_SOURCE_WRITE:
        for (zip_uint64_t done = 0; done < size;) {
          const ssize_t count =
              write(sink.descriptor, static_cast<char*>(data) + done, size - done);
          if (count < 0 && errno != EINTR) return checked(count);
          done += std::max<ssize_t>(count, 0);
        }
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& to = *static_cast<const zip_source_args_seek_t*>(data);
        return std::min<zip_int64_t>(checked(lseek(sink.descriptor, to.offset, to.whence)), 0);
      }
      case ZIP_SOURCE_TELL_WRITE:
        return checked(lseek(sink.descriptor, 0, SEEK_CUR));
      default:  // The file is empty, and its owner commits or removes it.
        return 0;
    }
  }

  int descriptor;
  zip_error_t error{};
};

bool AddMember(zip_t* archive, const std::string& name, const NpyFile& file) {
  const auto fragment = [](std::string_view bytes) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                 bytes.size()};
  };
  const zip_buffer_fragment_t fragments[] = {fragment(file.header), fragment(file.data())};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments, 2, 0);
  if (source == nullptr) return false;
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  constexpr zip_uint16_t kFirstDosDate = 1 << 5 | 1;  // 1 January 1980.
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) == 0;
}

}  // namespace

absl::Status WriteNpz(const NamedTensors& tensors, int descriptor) {
  if (tensors.empty()) return Invalid("there are no tensors to save");
  std::deque<NpyFile> members;  // The archive reads them only when it is closed.
  Sink sink{descriptor};
  zip_source_t* target = zip_source_function_create(Sink::Serve, &sink, &sink.error);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      target ? zip_open_from_source(target, ZIP_TRUNCATE, &sink.error) : nullptr, zip_discard);
  if (archive == nullptr) {
    zip_source_free(target);
    return CannotWrite(&sink.error);
  }
  for (const auto& [name, tensor] : tensors) {
    if (!IsValidName(name)) return Invalid(Quoted(name), " cannot name a tensor");
    SG_ASSIGN_OR_RETURN(members.emplace_back(), Within(Quoted(name), EncodeNpy(tensor)));
    if (!AddMember(archive.get(), name + ".npy", members.back())) {
      return Within(Quoted(name), CannotWrite(zip_get_error(archive.get())));
    }
  }
  if (zip_close(archive.get()) != 0) return CannotWrite(zip_get_error(archive.get()));
  std::ignore = archive.release();  // Closing freed it.
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
