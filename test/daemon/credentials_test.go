package daemon

import (
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
)

// passwordLine is a line of Mosquitto's password file.
func passwordLine(user, password string) string {
	const rounds = 101
	salt := []byte("twelve bytes")
	hash, _ := pbkdf2.Key(sha512.New, password, salt, rounds, sha512.Size)
	return fmt.Sprintf("%s:$7$%d$%s$%s\n", user, rounds, base64.StdEncoding.EncodeToString(salt), base64.StdEncoding.EncodeToString(hash))
}
