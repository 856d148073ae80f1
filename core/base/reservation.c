/* Parts of a pool's limit that are set aside. */
#include "core/base/pool_state.h"

struct fer_reservation {
  fer_object object; /* each block taken out of it holds a reference */
  fer_pool* pool;
  uint64_t remaining; /* guarded by the pool's lock, as `ended` is */
  bool ended;
};

static _Thread_local fer_reservation* drawn_on;

fer_reservation* fer_reservation_take(fer_pool* pool, size_t size) {
  if (drawn_on == NULL || drawn_on->pool != pool || drawn_on->remaining < size) {
    return NULL;
  }
  drawn_on->remaining -= size;
  pool->set_aside -= size;
  return fer_retain(drawn_on);
}

void fer_reservation_refund(const fer_block* block) {
  fer_reservation* reservation = block->reservation;
  if (reservation != NULL && !reservation->ended) {
    reservation->remaining += block->size;
    reservation->pool->set_aside += block->size;
  }
}

static fer_status try_set_aside(fer_reservation* reservation, size_t size) {
  fer_pool* pool = reservation->pool;
  fer_mutex_lock(&pool->lock);
  const fer_status status =
      fer_pool_check_limit(pool, size, "the reservation for the given bounds");
  if (status == FER_OK) {
    reservation->remaining = size;
    pool->set_aside += size;
    fer_raise_to(&pool->stats.peak, pool->stats.in_use + pool->set_aside);
  }
  fer_mutex_unlock(&pool->lock);
  return status;
}

fer_status fer_reservation_new(fer_pool* pool, size_t size, fer_reservation** out_reservation) {
  fer_reservation* reservation = NULL;
  FER_TRY(fer_allocate(pool, sizeof *reservation, FER_FOR_GRAPH, (void*)&reservation));
  fer_object_init(&reservation->object, fer_free);
  reservation->pool = pool;
  fer_status status = try_set_aside(reservation, size);
  if (status != FER_OK) {
    fer_pool_trim(pool);
    status = try_set_aside(reservation, size);
  }
  if (status != FER_OK) {
    fer_release(reservation);
    return status;
  }
  *out_reservation = reservation;
  return FER_OK;
}

void fer_reservation_end(fer_reservation* reservation) {
  if (reservation == NULL) {
    return;
  }
  fer_pool* pool = reservation->pool;
  fer_mutex_lock(&pool->lock);
  pool->set_aside -= reservation->remaining;
  reservation->remaining = 0;
  reservation->ended = true;
  fer_mutex_unlock(&pool->lock);
  fer_release(reservation);
}

fer_reservation* fer_reservation_draw_on(fer_reservation* reservation) {
  fer_reservation* before = drawn_on;
  drawn_on = reservation;
  return before;
}
