package provider

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

const (
	largestFile = 512 << 10
	// mostInline bounds all blocks' content together, which each host's marker holds too.
	mostInline = 64 << 10
)

type fileModel struct {
	Name    string `tfsdk:"name"`
	Content string `tfsdk:"content"`
	Source  string `tfsdk:"source"`
}

func filesBlock() schema.Block {
	return schema.ListNestedBlock{
		MarkdownDescription: "A text file of up to 512 KiB for the API servers, which see it in `" + cluster.FilesDir + "`. With any file, they may also write to `" +
			cluster.LogsDir + "`. A change restarts them, one at a time.",
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Required:            true,
				MarkdownDescription: "Its name in that folder.",
				Validators:          []validator.String{checkString(checkWord)},
			},
			"content": setting(
				"Its text, which is stored in state. All blocks together may have 64 KiB of it.",
				checkString(checkInline),
				stringvalidator.ExactlyOneOf(path.MatchRelative().AtParent().AtName("source")),
			),
			"source": setting(
				"A local file with its text, which is not stored in state. Every plan reads it, so an edit shows as drift.",
				checkString(checkFilled),
			),
		}},
	}
}

// checkText quotes nothing, since the text may be secret.
func checkText(text string) error {
	switch {
	case len(text) > largestFile:
		return fmt.Errorf("it is larger than the limit of %d KiB", largestFile>>10)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return errors.New("it is not text in UTF-8")
	}
	return nil
}

func checkInline(text string) error {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return errors.New("it holds a private key, which would be stored in state: give it as a source")
	}
	return checkText(text)
}

// readText reads a small file of the user's.
func readText(name string) (string, error) {
	expanded, _ := remote.ExpandHome(name) // Without a home folder, the file is not found.
	file, err := os.Open(expanded)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err == nil {
		err = checkText(string(content))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(content), nil
}

// readFiles gives the same result whatever line ends a checkout has, and whatever the order of the blocks.
func readFiles(blocks []fileModel) (files []cluster.File, err error) {
	for _, block := range blocks {
		var failure error
		if block.Source != "" {
			block.Content, failure = readText(block.Source)
			err = errors.Join(err, failure)
		}
		content := strings.ReplaceAll(strings.TrimPrefix(block.Content, "\ufeff"), "\r\n", "\n")
		files = append(files, cluster.File{Name: block.Name, Content: content, Unread: failure != nil})
	}
	slices.SortFunc(files, func(a, b cluster.File) int { return strings.Compare(a.Name, b.Name) })
	return files, err
}

func checkFiles(blocks []fileModel, diags *diag.Diagnostics) {
	files, err := readFiles(blocks)
	if err != nil {
		diags.AddAttributeError(path.Root("files"), "Cannot read a file", err.Error())
	}
	inline := 0
	for _, block := range blocks {
		inline += len(block.Content)
	}
	if inline > mostInline {
		diags.AddAttributeError(
			path.Root("files"),
			"Too much content",
			fmt.Sprintf(
				"Together it is larger than the limit of %d KiB. Give a large file as a source.",
				mostInline>>10,
			),
		)
	}
	for i := 1; i < len(files); i++ {
		if files[i].Name == files[i-1].Name {
			diags.AddAttributeError(path.Root("files"), "The same file twice", files[i].Name+" has two blocks.")
		}
	}
}
