// Virtual memory. Physical memory is a piece of one file. Each reservation has a twin that the host
// can touch, and a mapping maps its piece there, so aliases and neighbours work as on a device.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device.h"
#include "memory.h"

enum { GRANULARITY = 2 << 20 };

typedef struct {
    Handle handle;
    CUmemAllocationProp properties;
    size_t offset, size;
    unsigned retained, mapped;
} Physical;

typedef struct {
    uint64_t base, size;
    uint8_t *twin;
} Reservation;

static List reservations;
static List released; // pieces that keep their bytes until one of their size is wanted
static int file = -1;
static size_t file_size;

static bool is_whole(uint64_t address, size_t size) {
    return size && address % GRANULARITY == 0 && size % GRANULARITY == 0;
}

static Reservation *reservation_around(uint64_t address, size_t size) {
    foreach (Reservation, reservation, reservations) {
        uint64_t offset = address - reservation->base;
        if (offset < reservation->size && size <= reservation->size - offset) return reservation;
    }
    return NULL;
}

bool memory_is_reserved(uint64_t address) {
    return reservation_around(address, 1);
}

// The wanted address is a hint, taken if it is free and aligned.
API(cuMemAddressReserve, 10020, AFTER_INIT, (CUdeviceptr *, address), (size_t, size),
    (size_t, alignment), (CUdeviceptr, wanted), (unsigned long long, flags)) {
    REQUIRE(address && is_whole(0, size) && !(alignment & (alignment - 1)) && !flags,
            INVALID_VALUE);
    REQUIRE(size <= SIZE_MAX / 2, OUT_OF_MEMORY);
    if (alignment < GRANULARITY) alignment = GRANULARITY;
    void *base =
        wanted && wanted % alignment == 0
            ? mmap((void *)wanted, size, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0)
            : MAP_FAILED;
    if (base == MAP_FAILED) base = memory_reserve(size, alignment);
    REQUIRE(base, OUT_OF_MEMORY);
    Reservation reservation = {(uint64_t)base, size, memory_reserve(size, GRANULARITY)};
    if (!reservation.twin) munmap(base, size);
    REQUIRE(reservation.twin, OUT_OF_MEMORY);
    list_append(&reservations, duplicate(&reservation, sizeof reservation));
    ANSWER(address, reservation.base);
}

API(cuMemAddressFree, 10020, AFTER_INIT, (CUdeviceptr, address), (size_t, size)) {
    Reservation *reservation = reservation_around(address, size);
    REQUIRE(reservation && reservation->size == size, INVALID_VALUE);
    REQUIRE(!memory_overlaps(address, size), INVALID_VALUE);
    munmap((void *)address, size);
    munmap(reservation->twin, size);
    list_remove(&reservations, reservation);
    free(reservation);
    return CUDA_SUCCESS;
}

static CUresult check_location(const CUmemLocation *location) {
    REQUIRE(location->type == CU_MEM_LOCATION_TYPE_DEVICE, NOT_SUPPORTED);
    return device_check(location->id);
}

static CUresult check_properties(const CUmemAllocationProp *properties) {
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    return check_location(&properties->location);
}

API(cuMemGetAllocationGranularity, 10020, AFTER_INIT, (size_t *, granularity),
    (const CUmemAllocationProp *, properties), (CUmemAllocationGranularity_flags, option)) {
    TRY(check_properties(properties));
    ANSWER(granularity, GRANULARITY);
}

static CUresult grow_file(size_t size) {
    static uint64_t leftovers[GRANULARITY / sizeof(uint64_t)];
    if (file < 0) {
        file = memfd_create("simgpu-physical", MFD_CLOEXEC);
        memory_fill_leftovers(leftovers, GRANULARITY);
    }
    for (size_t done = 0; done < size; done += GRANULARITY)
        REQUIRE(pwrite(file, leftovers, GRANULARITY, file_size + done) == GRANULARITY,
                OUT_OF_MEMORY);
    file_size += size;
    return CUDA_SUCCESS;
}

static CUresult find_piece(size_t size, size_t *offset) {
    foreach (Physical, piece, released) {
        if (piece->size != size) continue;
        *offset = piece->offset;
        list_remove(&released, piece);
        free(piece);
        return CUDA_SUCCESS;
    }
    *offset = file_size;
    return grow_file(size);
}

API(cuMemCreate, 10020, AFTER_INIT, (CUmemGenericAllocationHandle *, handle), (size_t, size),
    (const CUmemAllocationProp *, properties), (unsigned long long, flags)) {
    REQUIRE(handle && is_whole(0, size) && !flags, INVALID_VALUE);
    TRY(check_properties(properties));
    REQUIRE(!(properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
            NOT_SUPPORTED);
    REQUIRE(size <= memory_available(properties->location.id), OUT_OF_MEMORY);
    size_t offset;
    TRY(find_piece(size, &offset));
    Physical *physical = handle_create(PHYSICAL_MEMORY, sizeof *physical);
    physical->properties = *properties;
    physical->offset = offset;
    physical->size = size;
    physical->retained = 1;
    memory_charge(properties->location.id, (int64_t)size);
    ANSWER(handle, (CUmemGenericAllocationHandle)physical);
}

static CUresult find_physical(CUmemGenericAllocationHandle handle, Physical **physical) {
    *physical = (Physical *)handle;
    REQUIRE(handle_is(*physical, PHYSICAL_MEMORY) && (*physical)->retained, INVALID_VALUE);
    return CUDA_SUCCESS;
}

static void release_if_unused(Physical *physical) {
    if (physical->retained || physical->mapped) return;
    memory_charge(physical->properties.location.id, -(int64_t)physical->size);
    handle_revoke(physical);
    list_append(&released, physical);
}

API(cuMemRelease, 10020, AFTER_INIT, (CUmemGenericAllocationHandle, handle)) {
    Physical *physical;
    TRY(find_physical(handle, &physical));
    physical->retained--;
    release_if_unused(physical);
    return CUDA_SUCCESS;
}

API(cuMemGetAllocationPropertiesFromHandle, 10020, AFTER_INIT, (CUmemAllocationProp *, properties),
    (CUmemGenericAllocationHandle, handle)) {
    Physical *physical;
    TRY(find_physical(handle, &physical));
    ANSWER(properties, physical->properties);
}

static Block *mapping_at(uint64_t address) {
    Block *block = memory_find(address);
    return block && block->kind == MAPPED_BLOCK ? block : NULL;
}

API(cuMemRetainAllocationHandle, 11000, AFTER_INIT, (CUmemGenericAllocationHandle *, handle),
    (void *, address)) {
    Block *block = mapping_at((uint64_t)address);
    REQUIRE(handle && block, INVALID_VALUE);
    ((Physical *)block->physical)->retained++;
    ANSWER(handle, (CUmemGenericAllocationHandle)block->physical);
}

API(cuMemMap, 10020, AFTER_INIT, (CUdeviceptr, address), (size_t, size), (size_t, offset),
    (CUmemGenericAllocationHandle, handle), (unsigned long long, flags)) {
    Physical *physical;
    TRY(find_physical(handle, &physical));
    Reservation *reservation = reservation_around(address, size);
    REQUIRE(reservation && is_whole(address, size) && !flags, INVALID_VALUE);
    REQUIRE(!offset && size <= physical->size && !memory_overlaps(address, size), INVALID_VALUE);
    void *bytes = mmap(reservation->twin + (address - reservation->base), size,
                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, physical->offset);
    REQUIRE(bytes != MAP_FAILED, OUT_OF_MEMORY);
    CUdevice device = physical->properties.location.id;
    Block *block = memory_adopt(MAPPED_BLOCK, NULL, device, address, size, bytes);
    block->readers = block->writers = block->usable = 0;
    block->physical = physical;
    physical->mapped++;
    return CUDA_SUCCESS;
}

static CUresult check_whole_mappings(uint64_t address, size_t size) {
    REQUIRE(size, INVALID_VALUE);
    for (size_t done = 0; done < size;) {
        Block *block = mapping_at(address + done);
        REQUIRE(block && block->base == address + done && block->size <= size - done,
                INVALID_VALUE);
        done += block->size;
    }
    return CUDA_SUCCESS;
}

// It does not wait: work that still needs the range will fault.
API(cuMemUnmap, 10020, AFTER_INIT, (CUdeviceptr, address), (size_t, size)) {
    TRY(check_whole_mappings(address, size));
    for (size_t done = 0; done < size;) {
        Block *block = mapping_at(address + done);
        Physical *physical = block->physical;
        done += block->size;
        memory_free(block);
        physical->mapped--;
        release_if_unused(physical);
    }
    return CUDA_SUCCESS;
}

static void grant(Block *block, const CUmemAccessDesc *access) {
    unsigned bit = 1U << access->location.id;
    bool writes = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    block->readers = access->flags ? block->readers | bit : block->readers & ~bit;
    block->writers = writes ? block->writers | bit : block->writers & ~bit;
    block->usable = block->readers ? block->size : 0;
}

API(cuMemSetAccess, 10020, AFTER_INIT, (CUdeviceptr, address), (size_t, size),
    (const CUmemAccessDesc *, access), (size_t, count)) {
    REQUIRE(access && count, INVALID_VALUE);
    TRY(check_whole_mappings(address, size));
    for (size_t i = 0; i < count; i++) TRY(check_location(&access[i].location));
    for (size_t done = 0; done < size;) {
        Block *block = mapping_at(address + done);
        for (size_t i = 0; i < count; i++) grant(block, &access[i]);
        done += block->size;
    }
    return CUDA_SUCCESS;
}

API(cuMemGetAccess, 10020, AFTER_INIT, (unsigned long long *, flags),
    (const CUmemLocation *, location), (CUdeviceptr, address)) {
    Block *block = mapping_at(address);
    REQUIRE(block && location, INVALID_VALUE);
    TRY(check_location(location));
    if (block->writers >> location->id & 1) ANSWER(flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    if (block->readers >> location->id & 1) ANSWER(flags, CU_MEM_ACCESS_FLAGS_PROT_READ);
    ANSWER(flags, CU_MEM_ACCESS_FLAGS_PROT_NONE);
}
