// Compiles only if our declarations of DLPack match the real header, which PyTorch's wheel carries.
#include <cubefold/c/dlpack.h>

#include <ATen/dlpack.h>

#include <cstddef>

using namespace cubefold::dlpack;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                      \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))

static_assert(major_version == DLPACK_MAJOR_VERSION);
static_assert(read_only == DLPACK_FLAG_BITMASK_READ_ONLY && copied == DLPACK_FLAG_BITMASK_IS_COPIED);
static_assert(cpu == kDLCPU && cuda == kDLCUDA && cuda_host == kDLCUDAHost && cuda_managed == kDLCUDAManaged);
static_assert(rocm == kDLROCM && rocm_host == kDLROCMHost);
static_assert(signed_integer == kDLInt && unsigned_integer == kDLUInt && ieee_float == kDLFloat);
static_assert(brain_float == kDLBfloat && truth == kDLBool);
static_assert(float8_e4m3fn == kDLFloat8_e4m3fn && float8_e5m2 == kDLFloat8_e5m2);

static_assert(sizeof(Place) == sizeof(DLDevice));
SAME_FIELD(Place, kind, DLDevice, device_type);
SAME_FIELD(Place, ordinal, DLDevice, device_id);

static_assert(sizeof(DataType) == sizeof(DLDataType));
SAME_FIELD(DataType, code, DLDataType, code);
SAME_FIELD(DataType, bits, DLDataType, bits);
SAME_FIELD(DataType, lanes, DLDataType, lanes);

static_assert(sizeof(Tensor) == sizeof(DLTensor));
SAME_FIELD(Tensor, data, DLTensor, data);
SAME_FIELD(Tensor, place, DLTensor, device);
SAME_FIELD(Tensor, rank, DLTensor, ndim);
SAME_FIELD(Tensor, type, DLTensor, dtype);
SAME_FIELD(Tensor, shape, DLTensor, shape);
SAME_FIELD(Tensor, strides, DLTensor, strides);
SAME_FIELD(Tensor, byte_offset, DLTensor, byte_offset);

static_assert(sizeof(UnversionedTensor) == sizeof(DLManagedTensor));
SAME_FIELD(UnversionedTensor, tensor, DLManagedTensor, dl_tensor);
SAME_FIELD(UnversionedTensor, manager, DLManagedTensor, manager_ctx);
SAME_FIELD(UnversionedTensor, deleter, DLManagedTensor, deleter);

static_assert(sizeof(ManagedTensor) == sizeof(DLManagedTensorVersioned));
SAME_FIELD(ManagedTensor, major, DLManagedTensorVersioned, version.major);
SAME_FIELD(ManagedTensor, minor, DLManagedTensorVersioned, version.minor);
SAME_FIELD(ManagedTensor, manager, DLManagedTensorVersioned, manager_ctx);
SAME_FIELD(ManagedTensor, deleter, DLManagedTensorVersioned, deleter);
SAME_FIELD(ManagedTensor, flags, DLManagedTensorVersioned, flags);
SAME_FIELD(ManagedTensor, tensor, DLManagedTensorVersioned, dl_tensor);

// A later minor version may add functions at the end.
SAME_FIELD(Exchange, major, DLPackExchangeAPI, header.version.major);
SAME_FIELD(Exchange, minor, DLPackExchangeAPI, header.version.minor);
SAME_FIELD(Exchange, older, DLPackExchangeAPI, header.prev_api);
SAME_FIELD(Exchange, allocate, DLPackExchangeAPI, managed_tensor_allocator);
SAME_FIELD(Exchange, from_object, DLPackExchangeAPI, managed_tensor_from_py_object_no_sync);
SAME_FIELD(Exchange, to_object, DLPackExchangeAPI, managed_tensor_to_py_object_no_sync);
SAME_FIELD(Exchange, view_object, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
SAME_FIELD(Exchange, current_stream, DLPackExchangeAPI, current_work_stream);
