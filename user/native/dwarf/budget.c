#include "native/dwarf/budget.h"

#include <string.h>

#define BASE_STEPS (1U << 20)
#define STEPS_PER_BYTE 4
#define MAX_STEPS (256U << 20)
#define BASE_MEMORY (1U << 20)
#define MEMORY_PER_BYTE 4
#define MAX_MEMORY (64U << 20)

struct budget budget_for(size_t dwarf_size, struct table_lease *lease)
{
    return (struct budget){
        .steps = MIN(BASE_STEPS + STEPS_PER_BYTE * dwarf_size, MAX_STEPS),
        .memory = MIN(BASE_MEMORY + MEMORY_PER_BYTE * dwarf_size, MAX_MEMORY),
        .lease = lease,
    };
}

bool budget_take_steps(struct budget *budget, size_t count)
{
    budget->is_spent |= count > budget->steps;
    if (!budget->is_spent)
        budget->steps -= count;
    return !budget->is_spent;
}

bool budget_take_memory(struct budget *budget, size_t size)
{
    if (size > budget->memory || !lease_take(budget->lease, size, ROOM_KEPT_FROM_LINES)) {
        budget->is_spent = true;
        return false;
    }
    budget->memory -= size;
    return true;
}

bool budget_push(struct budget *budget, struct vector *vector, const void *item)
{
    size_t growth = vector->count < vector->capacity ? 0 : MAX(vector->capacity, 4); /* it doubles */
    if (!budget_take_memory(budget, growth * vector->item_size))
        return false;
    memcpy(vector_push(vector), item, vector->item_size);
    return true;
}
