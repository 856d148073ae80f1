package android.content.res;

import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Stands in for Android's class, which needs Android's native code. A folder is the APK. */
public final class AssetManager {
  private final Path folder;
  private final boolean compressed;

  public AssetManager(Path folder, boolean compressed) {
    this.folder = folder;
    this.compressed = compressed;
  }

  public InputStream open(String path) throws IOException {
    return new FileInputStream(folder.resolve(path).toFile());
  }

  /** As in an APK, the asset lies between other bytes. */
  public AssetFileDescriptor openFd(String path) throws IOException {
    if (compressed) {
      throw new FileNotFoundException("it is probably compressed");
    }
    byte[] asset = Files.readAllBytes(folder.resolve(path));
    byte[] archive = new byte[asset.length + 200];
    System.arraycopy(asset, 0, archive, 100, asset.length);
    Path file = Files.write(Files.createTempFile(folder, "app", ".apk"), archive);
    return new AssetFileDescriptor(new android.os.ParcelFileDescriptor(file), 100, asset.length);
  }
}
