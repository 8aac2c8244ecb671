// Checks what the site signs with Go's own note and tlog packages. Reads a JSON case, and exits 1 if it does not hold.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type testCase struct {
	Keys                 []string
	OldHead, Head        string
	Entry                []byte
	Index                int64
	Inclusion, Extension []tlog.Hash
	Change               string
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open(text string, keys note.Verifiers) *note.Note {
	opened, err := note.Open([]byte(text), keys)
	must(err)
	return opened
}

func tree(text string, keys note.Verifiers) (int64, tlog.Hash) {
	lines := strings.Split(open(text, keys).Text, "\n")
	size, err := strconv.ParseInt(lines[1], 10, 64)
	must(err)
	root, err := tlog.ParseHash(lines[2])
	must(err)
	return size, root
}

func main() {
	var c testCase
	must(json.NewDecoder(os.Stdin).Decode(&c))
	var verifiers []note.Verifier
	for _, key := range c.Keys {
		verifier, err := note.NewVerifier(key)
		must(err)
		verifiers = append(verifiers, verifier)
	}
	keys := note.VerifierList(verifiers...)
	oldSize, oldRoot := tree(c.OldHead, keys)
	size, root := tree(c.Head, keys)
	must(tlog.CheckRecord(c.Inclusion, size, root, c.Index, tlog.RecordHash(c.Entry)))
	must(tlog.CheckTree(c.Extension, size, root, oldSize, oldRoot))
	if len(open(c.Change, keys).Sigs) != 2 {
		log.Fatal("the key change lacks a signature")
	}
}
