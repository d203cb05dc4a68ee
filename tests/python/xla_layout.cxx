// Compiles only if our declarations of XLA's FFI match the real header, which jaxlib carries.
#include <xla/ffi/api/c_api.h>
#include <xla_ffi.h>

using namespace cubefold::xla;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                \
  static_assert(offsetof(Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(XLA_FFI_##Theirs::theirs))

// A handler loads under its own minor version and later ones.
static_assert(major_version == XLA_FFI_API_MAJOR && minor_version <= XLA_FFI_API_MINOR);
static_assert(metadata_extension == XLA_FFI_Extension_Metadata && text_attribute == XLA_FFI_AttrType_STRING);
static_assert(cancelled == XLA_FFI_Error_Code_CANCELLED &&
              invalid_argument == XLA_FFI_Error_Code_INVALID_ARGUMENT);
static_assert(resource_exhausted == XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
static_assert(unimplemented == XLA_FFI_Error_Code_UNIMPLEMENTED && internal == XLA_FFI_Error_Code_INTERNAL);

SAME_FIELD(MetadataExtension, base.type, Metadata_Extension, extension_base.type);
SAME_FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);
SAME_FIELD(Metadata, version.major, Metadata, api_version.major_version);
SAME_FIELD(Metadata, version.minor, Metadata, api_version.minor_version);
SAME_FIELD(Metadata, traits, Metadata, traits);
static_assert(sizeof(Version) == XLA_FFI_Api_Version_STRUCT_SIZE);

SAME_FIELD(Buffer, data, Buffer, data);
SAME_FIELD(Text, data, ByteSpan, ptr);
SAME_FIELD(Text, size, ByteSpan, len);

SAME_FIELD(CallFrame, head.extension, CallFrame, extension_start);
SAME_FIELD(CallFrame, api, CallFrame, api);
SAME_FIELD(CallFrame, context, CallFrame, ctx);
SAME_FIELD(CallFrame, arguments.count, CallFrame, args.size);
SAME_FIELD(CallFrame, arguments.items, CallFrame, args.args);
SAME_FIELD(CallFrame, results.count, CallFrame, rets.size);
SAME_FIELD(CallFrame, results.items, CallFrame, rets.rets);
SAME_FIELD(CallFrame, attributes.count, CallFrame, attrs.size);
SAME_FIELD(CallFrame, attributes.kinds, CallFrame, attrs.types);
SAME_FIELD(CallFrame, attributes.values, CallFrame, attrs.attrs);

SAME_FIELD(Api, create_error, Api, XLA_FFI_Error_Create);
SAME_FIELD(CreateError, message, Error_Create_Args, message);
SAME_FIELD(CreateError, code, Error_Create_Args, errc);
static_assert(CreateError{}.head.size == XLA_FFI_Error_Create_Args_STRUCT_SIZE);

SAME_FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get);
SAME_FIELD(GetStream, context, Stream_Get_Args, ctx);
SAME_FIELD(GetStream, stream, Stream_Get_Args, stream);
static_assert(GetStream{}.head.size == XLA_FFI_Stream_Get_Args_STRUCT_SIZE);

SAME_FIELD(Api, get_ordinal, Api, XLA_FFI_DeviceOrdinal_Get);
SAME_FIELD(GetOrdinal, context, DeviceOrdinal_Get_Args, ctx);
SAME_FIELD(GetOrdinal, ordinal, DeviceOrdinal_Get_Args, device_ordinal);
static_assert(GetOrdinal{}.head.size == XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE);
