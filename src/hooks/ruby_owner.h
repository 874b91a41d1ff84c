/* Which Ruby object a block from malloc belongs to. The code that asks for a block has its object
 * at hand, and stores the block's address there a moment later. So this notes what the thread has
 * at hand, and later looks for the address in each. It calls nothing of Ruby's. Any thread. */
#pragma once

#include <stdint.h>

/* From inside the hook on malloc. It first tells of the block before. */
void tk_ruby_owner_seek(uint64_t id, uint64_t mem_addr, uint64_t newest_object);
/* Sends the class of the last block, or that it has none. */
void tk_ruby_owner_tell(void);
void tk_ruby_owner_forget(void);
