#include "rpc/protection.h"

uint8_t protection_strongest(uint8_t mask)
{
    if (mask & PROTECTION_PRIVACY)
        return PROTECTION_PRIVACY;
    return mask & PROTECTION_INTEGRITY ? PROTECTION_INTEGRITY : mask & PROTECTION_AUTHENTICATION;
}
