/* HOLD locks a mutex until the end of the enclosing scope. */
#pragma once

#include <pthread.h>

static inline void lock_release(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define HOLD(mutex)                                                                                \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *const held = (mutex);          \
    pthread_mutex_lock(held)
