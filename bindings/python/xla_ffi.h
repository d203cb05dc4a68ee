// What we use of XLA's foreign function interface, in our own declarations, so that building needs no jaxlib.
// tests/python/test_jax_traced.py holds them to the real header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cubefold::xla {

inline constexpr int major_version = 0, minor_version = 3;

struct Context;
struct Error;

struct Extension {
  std::size_t size;
  std::int32_t type;
  Extension* next;
};
inline constexpr std::int32_t metadata_extension = 1;

/// Most structs start with their size up to the end of their last field, and a list of extensions.
struct Head {
  std::size_t size;
  Extension* extension = nullptr;
};

struct Version {
  Head head;
  int major, minor;
};

/// What XLA asks of a handler, by a call with this extension, before it registers it.
struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};
struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Head head;
  std::int32_t type;
  void* data;
};

/// A call's arguments, or its results.
struct Buffers {
  Head head;
  std::int64_t count;
  const std::int32_t* kinds;
  Buffer* const* items;
};

struct Text {
  const char* data;
  std::size_t size;
};

struct Attributes {
  Head head;
  std::int64_t count;
  const std::int32_t* kinds;
  Text* const* names;
  void* const* values;
};
inline constexpr std::int32_t text_attribute = 4;

inline constexpr std::int32_t cancelled = 1, invalid_argument = 3, resource_exhausted = 8, unimplemented = 12,
                              internal = 13;

struct CreateError {
  Head head{offsetof(CreateError, code) + sizeof(code)};
  const char* message;
  std::int32_t code;
};

struct GetStream {
  Head head{sizeof(GetStream)};
  Context* context;
  void* stream = nullptr;
};

struct GetOrdinal {
  Head head{offsetof(GetOrdinal, ordinal) + sizeof(ordinal)};
  Context* context;
  std::int32_t ordinal = 0;
};

/// But for the first, each function gives null for success.
struct Api {
  Head head;
  Version version;
  const void* internals;
  Error* (*create_error)(CreateError*);
  void* unused[3];  // NOLINT(modernize-avoid-c-arrays)
  Error* (*get_stream)(GetStream*);
  void* also_unused[12];  // NOLINT(modernize-avoid-c-arrays)
  Error* (*get_ordinal)(GetOrdinal*);
};

struct CallFrame {
  Head head;
  const Api* api;
  Context* context;
  std::int32_t stage;
  Buffers arguments, results;
  Attributes attributes;
};

}  // namespace cubefold::xla
