package dev.ferrule;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Makes lists that cannot be changed, above all of what the C API gives by index. */
final class Lists {
  private Lists() {}

  static <T> List<T> of(long count, LongFunction<T> item) {
    List<T> items = new ArrayList<>();
    for (long index = 0; index < count; index++) {
      items.add(item.apply(index));
    }
    return Collections.unmodifiableList(items);
  }

  static <T, R> List<R> map(List<T> items, Function<T, R> change) {
    return of(items.size(), index -> change.apply(items.get((int) index)));
  }

  static <T> List<T> filter(List<T> items, Predicate<T> keep) {
    return Collections.unmodifiableList(items.stream().filter(keep).collect(Collectors.toList()));
  }
}
