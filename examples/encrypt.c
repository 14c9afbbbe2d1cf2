/* A module that encrypts chunks with AES-256-GCM.
 *
 *     cc -shared -fPIC encrypt.c -lcrypto -o perdure-encrypt.so
 *     (umask 077; openssl rand -hex 32 > /home/ada/run.key)
 *
 *     [module.encrypt]
 *     path     = /home/ada/perdure-encrypt.so
 *     key_file = /home/ada/run.key
 *
 * A chunk becomes a random nonce, the cipher text and a tag. Random nonces are safe for 2^32 chunks
 * under one key, which is 4 PiB of whole chunks. */
#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <perdure/module.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { key_size = 32, nonce_size = 12, tag_size = 16, id_size = 6 };

struct cipher {
  unsigned char key[key_size];
  char key_id[2 * id_size + 1];
};

static int fail(perdure_module_error* error, const char* what, const char* detail) {
  snprintf(error->text, sizeof error->text, "%s%s", what, detail);
  return 1;
}

static int read_key(struct cipher* cipher, const char* path, perdure_module_error* error) {
  FILE* file = fopen(path, "re");
  if (file == NULL) return fail(error, "cannot open key_file: ", strerror(errno));
  char digits[2 * key_size + 2] = "";
  size_t size = 0;
  const int ok = fscanf(file, "%65s", digits) == 1 &&
                 OPENSSL_hexstr2buf_ex(cipher->key, key_size, &size, digits, '\0') == 1 &&
                 size == key_size;
  fclose(file);
  OPENSSL_cleanse(digits, sizeof digits);
  return ok ? 0
            : fail(error, "key_file must hold 64 hexadecimal digits, ",
                   "as `openssl rand -hex 32` prints");
}

/* The id says which key a checkpoint needs, and nothing about the key itself. */
static int name_key(struct cipher* cipher, perdure_module_error* error) {
  static const unsigned char label[] = "key id";
  unsigned char digest[EVP_MAX_MD_SIZE];
  if (HMAC(EVP_sha256(), cipher->key, key_size, label, sizeof label - 1, digest, NULL) == NULL) {
    return fail(error, "OpenSSL has no SHA-256", "");
  }
  for (size_t i = 0; i < id_size; ++i) snprintf(cipher->key_id + 2 * i, 3, "%02x", digest[i]);
  return 0;
}

static void destroy(void* state) {
  OPENSSL_cleanse(state, sizeof(struct cipher));
  free(state);
}

static int create(const perdure_module_setup* setup, void** state, perdure_module_error* error) {
  const char* key_file = NULL;
  for (size_t i = 0; i < setup->option_count; ++i) {
    const perdure_module_option option = setup->options[i];
    if (strcmp(option.key, "key_file") != 0) {
      return fail(error, "its only option is key_file, not ", option.key);
    }
    key_file = option.value;
  }
  /* The daemon has a working directory of its own. */
  if (key_file == NULL || key_file[0] != '/') {
    return fail(error, "set key_file to the absolute path of the key", "");
  }
  /* A flush may still be running when the application exits. */
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
  struct cipher* cipher = calloc(1, sizeof *cipher);
  if (cipher == NULL) return fail(error, "out of memory", "");
  if (read_key(cipher, key_file, error) != 0 || name_key(cipher, error) != 0) {
    destroy(cipher);
    return 1;
  }
  *state = cipher;
  return 0;
}

static const char* variant(void* state) { return ((struct cipher*)state)->key_id; }

static size_t encoded_bound(void* state, size_t size) {
  (void)state;
  return nonce_size + size + tag_size;
}

/* Encrypting fills `tag`, and decrypting checks it. Returns 1 on success, as OpenSSL does. */
static int run(const struct cipher* cipher, int encrypt, const unsigned char* nonce,
               const unsigned char* from, size_t size, unsigned char* to, unsigned char* tag) {
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  int written = 0;
  const int ok =
      context != NULL &&
      EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, cipher->key, nonce, encrypt) == 1 &&
      EVP_CipherUpdate(context, to, &written, from, (int)size) == 1 &&
      (encrypt || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, tag_size, tag) == 1) &&
      EVP_CipherFinal_ex(context, to + written, &written) == 1 &&
      (!encrypt || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, tag_size, tag) == 1);
  EVP_CIPHER_CTX_free(context);
  return ok;
}

static int encode(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                  perdure_module_error* error) {
  unsigned char* nonce = to;
  unsigned char* text = nonce + nonce_size;
  if (RAND_bytes(nonce, nonce_size) != 1 ||
      !run(state, 1, nonce, from, from_size, text, text + from_size)) {
    return fail(error, "OpenSSL could not encrypt it", "");
  }
  *to_size = encoded_bound(state, from_size);
  return 0;
}

static int decode(void* state, const void* from, size_t from_size, void* to, size_t* to_size,
                  perdure_module_error* error) {
  if (from_size != encoded_bound(state, *to_size)) return fail(error, "it has the wrong size", "");
  const unsigned char* nonce = from;
  const unsigned char* text = nonce + nonce_size;
  unsigned char tag[tag_size];
  memcpy(tag, text + *to_size, tag_size);
  if (!run(state, 0, nonce, text, *to_size, to, tag)) {
    return fail(error, "it has been changed since it was encrypted", "");
  }
  return 0;
}

const perdure_module* perdure_module_entry(void) {
  static const perdure_module module = {
      PERDURE_MODULE_HEAD, .thread_safe = 1,   .name = "aes-256-gcm",          .create = create,
      .destroy = destroy,  .variant = variant, .encoded_bound = encoded_bound, .encode = encode,
      .decode = decode,
  };
  return &module;
}
