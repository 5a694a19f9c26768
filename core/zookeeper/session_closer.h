/* session_closer.h - a small process that ends this one's session as soon as this one is gone, so
 * that nobody waits for the session to expire. It goes by the kernel's word, which a pause or a
 * broken network cannot imitate. If it is gone too, the session expires as usual. */
#pragma once
#include "zookeeper/client.h"

/* Call it before there are threads. Returns where a client with these settings has to keep its
 * session, or NULL with err set. */
struct zookeeper_session *session_closer_start(const struct zookeeper_settings *settings,
                                               struct error *err);
