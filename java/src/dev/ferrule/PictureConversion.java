package dev.ferrule;

/**
 * How pictures, which are tensors uint8[height, width, 4], relate to a model's tensors. A
 * conversion is itself a small model, so its session runs on any device. It resizes bilinearly.
 */
public final class PictureConversion {
  private final long height;
  private final long width;
  private PixelFormat pixels = PixelFormat.RGBA8;
  private Layout layout = Layout.NCHW;
  private Colours colours = Colours.RGB;
  private DataType dtype = DataType.FLOAT32;
  private double[] mean = {};
  private double[] scale = {};

  /** Takes the size of the result. What is converted may have any size. */
  public PictureConversion(long height, long width) {
    this.height = height;
    this.width = width;
  }

  /** Sets the order of a pixel's bytes. The default is RGBA. */
  public PictureConversion pixels(PixelFormat pixels) {
    this.pixels = pixels;
    return this;
  }

  /** Sets the order of the tensor's axes. The default is NCHW. */
  public PictureConversion layout(Layout layout) {
    this.layout = layout;
    return this;
  }

  /** Sets the tensor's channels. The default is RGB. */
  public PictureConversion colours(Colours colours) {
    this.colours = colours;
    return this;
  }

  /** Sets the tensor's type: float32, which is the default, or float16. */
  public PictureConversion dtype(DataType dtype) {
    this.dtype = dtype;
    return this;
  }

  /** Sets the mean in {@code (byte - mean) * scale}: one for all channels, or one for each. */
  public PictureConversion mean(double... mean) {
    this.mean = mean.clone();
    return this;
  }

  /** Sets the scale in {@code (byte - mean) * scale}: one for all channels, or one for each. */
  public PictureConversion scale(double... scale) {
    this.scale = scale.clone();
    return this;
  }

  /** Returns a model from the input "picture" to the output "tensor". Alpha is ignored. */
  public ModelSource pictureToTensor() {
    return new ModelSource(
        options ->
            Native.modelCreatePictureToTensor(
                pixels, layout, colours, dtype, height, width, mean, scale, options));
  }

  /** Returns a model from the input "tensor" to the output "picture". Alpha is 255. */
  public ModelSource tensorToPicture() {
    return new ModelSource(
        options ->
            Native.modelCreateTensorToPicture(
                pixels, layout, colours, dtype, height, width, mean, scale, options));
  }
}
