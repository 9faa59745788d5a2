package pdf

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"slices"
)

// ErrEncrypted is the cause for a document that opens only with a password.
var ErrEncrypted = errors.New("it is encrypted, and opens only with its password; ask for a copy that has none")

// crypt reads a file whose password is empty, as are those that merely forbid printing or editing.
type crypt struct {
	key    []byte
	method name
}

const passwordPadding = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"

func (f *file) unlock() error {
	d := as[dict](f, f.trailer["Encrypt"])
	if d == nil {
		return nil
	}
	c, revision, user := &crypt{method: "V2"}, f.integer(d["R"]), []byte(as[string](f, d["U"]))
	keyBytes := min(max(f.integer(d["Length"])/8, 5), 16)
	if f.integer(d["V"]) >= 4 {
		filter := as[dict](f, as[dict](f, d["CF"])[as[name](f, d["StmF"])])
		c.method, keyBytes = as[name](f, filter["CFM"]), 16
	}
	if wrapped := []byte(as[string](f, d["UE"])); revision >= 5 && len(user) >= 48 && len(wrapped) >= 32 {
		if bytes.Equal(hardenedHash(user[32:40], revision), user[:32]) {
			c.key = decryptCBC(hardenedHash(user[40:48], revision), make([]byte, aes.BlockSize), wrapped[:32])
		}
	} else if len(user) >= 16 {
		c.key = f.legacyKey(d, revision, keyBytes, user)
	}
	if c.key == nil {
		return ErrEncrypted
	}
	f.crypt = c
	f.forget()
	return nil
}

// legacyKey is nil unless the empty password is the right one.
func (f *file) legacyKey(d dict, revision, keyBytes int, user []byte) []byte {
	var id string
	if ids := f.list(f.trailer["ID"]); len(ids) > 0 {
		id = as[string](f, ids[0])
	}
	owner := as[string](f, d["O"])
	seed := binary.LittleEndian.AppendUint32([]byte(passwordPadding+owner[:min(len(owner), 32)]), uint32(int64(as[float64](f, d["P"]))))
	if seed = append(seed, id...); revision >= 4 && f.resolve(d["EncryptMetadata"]) == false {
		seed = append(seed, 0xff, 0xff, 0xff, 0xff)
	}
	sum, proof, rounds := md5.Sum(seed), []byte(passwordPadding), 1
	if revision >= 3 {
		for range 50 {
			sum = md5.Sum(sum[:keyBytes])
		}
		hashed := md5.Sum([]byte(passwordPadding + id))
		proof, rounds = hashed[:], 20
	}
	for round := range rounds {
		key := slices.Clone(sum[:keyBytes])
		for i := range key {
			key[i] ^= byte(round)
		}
		proof = applyRC4(key, proof)
	}
	if !bytes.Equal(proof[:16], user[:16]) {
		return nil
	}
	return sum[:keyBytes]
}

// hardenedHash is that of the empty password with a salt.
func hardenedHash(salt []byte, revision int) []byte {
	first := sha256.Sum256(salt)
	key := first[:]
	for round := 1; revision > 5; round++ {
		block, _ := aes.NewCipher(key[:16])
		mixed := bytes.Repeat(key, 64)
		cipher.NewCBCEncrypter(block, key[16:32]).CryptBlocks(mixed, mixed)
		sum := 0
		for _, b := range mixed[:16] {
			sum += int(b)
		}
		a, b, c := sha256.Sum256(mixed), sha512.Sum384(mixed), sha512.Sum512(mixed)
		if key = [][]byte{a[:], b[:], c[:]}[sum%3]; round >= 64 && int(mixed[len(mixed)-1]) <= round-32 {
			break
		}
	}
	return key[:32]
}

func (c *crypt) decrypt(id ref, data []byte) []byte {
	key := c.key
	if c.method != "AESV3" {
		seed := append(slices.Clone(key), byte(id.number), byte(id.number>>8), byte(id.number>>16), byte(id.generation), byte(id.generation>>8))
		if c.method == "AESV2" {
			seed = append(seed, "sAlT"...)
		}
		sum := md5.Sum(seed)
		key = sum[:min(len(key)+5, 16)]
	}
	switch {
	case cmp.Or(c.method, "None") == "None":
		return data
	case c.method == "V2":
		return applyRC4(key, data)
	case len(data) < 2*aes.BlockSize:
		return nil
	}
	plain := decryptCBC(key, data[:aes.BlockSize], data[aes.BlockSize:])
	if len(plain) == 0 {
		return nil
	}
	return plain[:len(plain)-min(int(plain[len(plain)-1]), aes.BlockSize)]
}

func applyRC4(key, data []byte) []byte {
	out := make([]byte, len(data))
	c, _ := rc4.NewCipher(key) // It takes 1 to 256 bytes.
	c.XORKeyStream(out, data)
	return out
}

func decryptCBC(key, iv, data []byte) []byte {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil
	}
	out := make([]byte, len(data)/aes.BlockSize*aes.BlockSize)
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(out, data[:len(out)])
	return out
}
