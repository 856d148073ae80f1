package dev.ferrule;

/** A device is missing, or its driver failed. */
public final class DeviceException extends FerruleException {
  private static final long serialVersionUID = 1;

  DeviceException(String message) {
    super(message);
  }
}
