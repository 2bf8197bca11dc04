package varexport

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// formatValue writes a value in the notation of testdata/generate.php.
func formatValue(t *testing.T, v Value) string {
	switch v.Kind() {
	case Null:
		return "null"
	case Object:
		return "object"
	case Bool:
		return "bool:" + v.Text()
	case Int:
		return "int:" + v.Text()
	case String:
		return "string:" + hex.EncodeToString([]byte(v.Text()))
	case Float:
		number, err := strconv.ParseFloat(v.Text(), 64)
		require.NoError(t, err)
		if math.IsNaN(number) {
			return "nan"
		}
		return fmt.Sprintf("float:%016x", math.Float64bits(number))
	}
	var entries []string
	for key, child := range v.All() {
		entries = append(entries, hex.EncodeToString([]byte(key))+"="+formatValue(t, child))
	}
	return "[" + strings.Join(entries, ",") + "]"
}

func TestParseMatchesVarExportOnRandomValues(t *testing.T) {
	var cases []struct {
		File     []byte
		Expected string
	}
	output := testenv.Run(t, testenv.Command(t, "php", "testdata/generate.php", "1", "3000"))
	require.NoError(t, json.Unmarshal([]byte(output), &cases))
	require.Len(t, cases, 3000)
	for _, c := range cases {
		value, err := Parse(string(c.File), nil)
		require.NoError(t, err, "%q", c.File)
		require.Equal(t, c.Expected, formatValue(t, value), "%q", c.File)
	}
}

const sampleFile = `<?php return array (
  'app' => array ( 'key' => 'hunter2', 'name' => 'a' . "\0" . 'it\'s', 0 => -1.0E+25, ),
  'mail' => array ( 'password' => 'hunter2', 'queue' => \App\Name::Mail, ),
  'other' => App\Old::__set_state(array( 'a' => (object) array( 'b' => NULL, ), )),
);`

func TestParseKeepsOnlySelectedKeys(t *testing.T) {
	value, err := Parse(sampleFile, Selection{"app": {"name": nil}})
	require.NoError(t, err)
	assert.Equal(t, "a\x00it's", value.Get("app", "name").Text())
	assert.Equal(t, Null, value.Get("app", "key").Kind())
	assert.Equal(t, Null, value.Get("mail").Kind())
}

func TestEveryTruncatedFileIsRefusedWithoutQuotingIt(t *testing.T) {
	for length := range len(sampleFile) {
		_, err := Parse(sampleFile[:length], nil)
		require.Error(t, err, length)
		assert.NotContains(t, err.Error(), "hunt")
	}
}

func TestParseRefusesCodeAndOversizedInput(t *testing.T) {
	var manyEntries strings.Builder
	for index := range MaxKeptValues + 1 {
		fmt.Fprintf(&manyEntries, "%d=>NULL,", index)
	}
	for text, expected := range map[string]string{
		"APP_KEY=hunter2": `line 1: expected "<?php"`,
		"<?php return array (\n'a' => env('hunter2'),\n);":     "line 2: expected a value as var_export writes it",
		"<?php return NULL; echo 1;":                           "line 1: expected the end of the file",
		"<?php return " + strings.Repeat("array(0=>", 100_000): "line 1: arrays are nested over the limit of 128 levels",
		"<?php return " + strings.Repeat("array(", 100_000):    "line 1: arrays are nested over the limit of 128 levels",
		"<?php return array(" + manyEntries.String() + ");":    "line 1: the sections in use are over the limit of 100000 values",
		strings.Repeat(" ", MaxSize+1):                         "over the limit of 16 MiB",
	} {
		_, err := Parse(text, nil)
		assert.EqualError(t, err, expected)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sampleFile)
	f.Add(`<?php return array ( -9223372036854775807-1 => NAN, '\\' => true, );`)
	f.Fuzz(func(t *testing.T, text string) {
		whole, wholeErr := Parse(text, nil)
		selected, selectedErr := Parse(text, Selection{"app": nil})
		require.Equal(t, wholeErr, selectedErr)
		require.Equal(t, whole.Get("app"), selected.Get("app"))
		if wholeErr != nil {
			require.Less(t, len(wholeErr.Error()), 80)
		}
	})
}
