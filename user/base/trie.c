#include "base/trie.h"

struct edge {
    uint32_t parent;
    uint32_t label;
};

struct trie trie_make(void)
{
    struct trie trie = {VECTOR_OF(struct trie_node), MAP_OF(struct edge, uint32_t)};
    *(struct trie_node *)vector_push(&trie.nodes) = (struct trie_node){.label = TRIE_NO_LABEL};
    return trie;
}

void trie_free(struct trie *trie)
{
    vector_free(&trie->nodes);
    map_free(&trie->later_children);
}

uint32_t trie_child(struct trie *trie, uint32_t parent, uint32_t label)
{
    uint32_t *child = &((struct trie_node *)vector_at(&trie->nodes, parent))->first_child;
    if (*child != TRIE_ROOT && trie_node(trie, *child).label != label)
        child = map_insert(&trie->later_children, &(struct edge){parent, label}, NULL);
    if (*child != TRIE_ROOT)
        return *child;
    uint32_t id = *child = trie_count(trie);
    *(struct trie_node *)vector_push(&trie->nodes) = (struct trie_node){.parent = parent, .label = label};
    return id;
}

size_t trie_memory(const struct trie *trie)
{
    return trie->nodes.capacity * trie->nodes.item_size + map_memory(&trie->later_children);
}
