#include "reduction.h"

#include <stdint.h>

#include "stop.h"

typedef union {
    float value;
    uint32_t bits;
} Float;

static uint32_t shift_rounding_to_even(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// A bfloat16 is the upper half of a float.
static float from_bfloat16(uint16_t bits) { return (Float){.bits = (uint32_t)bits << 16}.value; }

static uint16_t to_bfloat16(float value) {
    return value != value ? 0x7fff : shift_rounding_to_even((Float){value}.bits, 16);
}

// A half has 13 fewer bits of fraction than a float, and its exponent's bias is 112 lower.
enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7fff };

static float from_half(uint16_t bits) {
    Float wide = {.bits = (uint32_t)(bits & ~HALF_SIGN) << 13};
    wide.value *= 0x1p112f;
    if ((bits & HALF_INFINITY) == HALF_INFINITY) wide.bits |= 0x7f800000;
    return bits & HALF_SIGN ? -wide.value : wide.value;
}

static uint16_t to_half(float value) {
    if (value != value) return HALF_NAN;
    uint32_t scaled = (Float){value * 0x1p-112f}.bits;
    uint32_t magnitude = shift_rounding_to_even(scaled & 0x7fffffff, 13);
    return (scaled >> 16 & HALF_SIGN) | (magnitude < HALF_INFINITY ? magnitude : HALF_INFINITY);
}

// Elements are kept as `Stored`, and combined as `Wide`.
#define DEFINE_REDUCER(name, Stored, Wide, widen, narrow)                                    \
    static void name(void *output, Terms terms, size_t length, ncclRedOp_t reduction) {      \
        for (size_t i = 0; i < length; i++) {                                                \
            Wide result = widen(((const Stored *)terms.first)[i]);                           \
            for (int rank = 1; rank < terms.count; rank++) {                                 \
                Wide term = widen(((const Stored *)(terms.first + rank * terms.stride))[i]); \
                if (reduction == ncclSum || reduction == ncclAvg) result += term;            \
                if (reduction == ncclProd) result *= term;                                   \
                if (reduction == ncclMax && term > result) result = term;                    \
                if (reduction == ncclMin && term < result) result = term;                    \
            }                                                                                \
            if (reduction == ncclAvg) result /= terms.count;                                 \
            ((Stored *)output)[i] = narrow(result);                                          \
        }                                                                                    \
    }
#define DEFINE_PLAIN_REDUCER(name, Type) DEFINE_REDUCER(name, Type, Type, (Type), (Type))

DEFINE_PLAIN_REDUCER(reduce_int8, int8_t)
DEFINE_PLAIN_REDUCER(reduce_uint8, uint8_t)
DEFINE_PLAIN_REDUCER(reduce_int32, int32_t)
DEFINE_PLAIN_REDUCER(reduce_uint32, uint32_t)
DEFINE_PLAIN_REDUCER(reduce_int64, int64_t)
DEFINE_PLAIN_REDUCER(reduce_uint64, uint64_t)
DEFINE_PLAIN_REDUCER(reduce_float32, float)
DEFINE_PLAIN_REDUCER(reduce_float64, double)
DEFINE_REDUCER(reduce_float16, uint16_t, float, from_half, to_half)
DEFINE_REDUCER(reduce_bfloat16, uint16_t, float, from_bfloat16, to_bfloat16)

static const struct Type {
    size_t bytes;
    void (*reduce)(void *output, Terms terms, size_t length, ncclRedOp_t reduction);
} TYPES[] = {
    [ncclInt8] = {1, reduce_int8},         [ncclUint8] = {1, reduce_uint8},     [ncclInt32] = {4, reduce_int32},
    [ncclUint32] = {4, reduce_uint32},     [ncclInt64] = {8, reduce_int64},     [ncclUint64] = {8, reduce_uint64},
    [ncclFloat32] = {4, reduce_float32},   [ncclFloat64] = {8, reduce_float64}, [ncclFloat16] = {2, reduce_float16},
    [ncclBfloat16] = {2, reduce_bfloat16},
};

size_t type_bytes(ncclDataType_t type) {
    if ((size_t)type >= sizeof TYPES / sizeof *TYPES) stop("NCCL data type %d is not implemented", type);
    return TYPES[type].bytes;
}

void reduce(void *output, Terms terms, size_t bytes, ncclDataType_t type, ncclRedOp_t reduction) {
    if (reduction > ncclAvg) stop("NCCL reduction %d is not implemented", reduction);
    size_t length = bytes / type_bytes(type);
    TYPES[type].reduce(output, terms, length, reduction);
}
