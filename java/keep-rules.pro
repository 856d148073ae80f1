# Ferrule's JNI glue finds these classes and members by name.
-keep @dev.ferrule.UsedByNative class dev.ferrule.* {
  native <methods>;
  @dev.ferrule.UsedByNative <init>(...);
  @dev.ferrule.UsedByNative <methods>;
}
-keep @interface dev.ferrule.UsedByNative
