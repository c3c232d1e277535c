// Encodes and decodes images, formats numbers, draws a shape and hashes, with stb and xxHash.
#include "check.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_SPRINTF_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#define STBI_NO_SIMD
#define STBI_NO_THREAD_LOCALS
#define STBI_NO_STDIO
#define XXH_INLINE_ALL
#define XXH_VECTOR 0
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_sprintf.h>
#include <stb/stb_truetype.h>
#include <xxhash.h>

enum { WIDTH = 45, HEIGHT = 37 };
static uint8_t pixels[HEIGHT][WIDTH][3], file[40000];
static int length;

static void append(void *context, void *data, int size) {
  memcpy(file + length, data, size), length += size;
}

static void decode(const char *format) {
  show(format, file, length);
  for (int channels = 1; channels <= 4; channels++) {
    int width, height, stored;
    uint8_t *image = stbi_load_from_memory(file, length, &width, &height, &stored, channels);
    show(format, image, width * height * channels);
    stbi_image_free(image);
  }
  length = 0;
}

int main(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      for (int c = 0; c < 3; c++) pixels[y][x][c] = x * (c + 2) + y * 3 + rnd() % 9;
  stbi_write_png_to_func(append, 0, WIDTH, HEIGHT, 3, pixels, 0), decode("png");
  stbi_write_jpg_to_func(append, 0, WIDTH, HEIGHT, 3, pixels, 80), decode("jpeg");
  stbi_write_bmp_to_func(append, 0, WIDTH, HEIGHT, 3, pixels), decode("bmp");
  stbi_write_tga_to_func(append, 0, WIDTH, HEIGHT, 3, pixels), decode("tga");

  char line[200];
  stbsp_snprintf(line, sizeof line, "%.12g %e %a %'lld %#x %-8s|", 1 / 3.0, 6.02e23, 0.1,
                 -1234567890123LL, 255, "left");
  puts(line);

  static uint8_t glyph[32][32];
  stbtt__bitmap bitmap = {32, 32, 32, glyph[0]};
  stbtt_vertex outline[] = {{20, 20, 0, 0, 0, 0, STBTT_vmove},
                            {280, 60, 150, -30, 0, 0, STBTT_vcurve},
                            {150, 290, 0, 0, 0, 0, STBTT_vline},
                            {20, 20, 0, 0, 0, 0, STBTT_vline}};
  stbtt_Rasterize(&bitmap, 0.35f, outline, COUNT(outline), 0.1f, 0.1f, 0, 0, 0, 0, 0, 0);
  SHOW(glyph);

  for (size_t n = 0; n < sizeof pixels; n = 2 * n + 3) {
    XXH128_hash_t both = XXH3_128bits_withSeed(pixels, n, n);
    uint64_t hashes[] = {XXH32(pixels, n, 1), XXH64(pixels, n, 2), XXH3_64bits(pixels, n),
                         both.low64, both.high64};
    SHOW(hashes);
  }
}
