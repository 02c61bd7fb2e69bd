// Package plaintext undoes what editors and shells do to a text file.
package plaintext

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Clean returns UTF-8 with LF for text that may have a byte order mark, be in
// UTF-16 (as PowerShell writes it), or have CRLF. The result may be data itself.
func Clean(data []byte) []byte {
	if len(data) > 0 && data[0] >= 0xef { // the first byte of any mark
		if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
			data = decoded
		}
	}
	if !bytes.ContainsRune(data, '\r') {
		return data
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}
