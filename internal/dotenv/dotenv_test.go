package dotenv

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const externalValue = "out${A}side"

func lookupEnv(name string) (string, bool) { return externalValue, name == "EXTERNAL" }

// loadWithPHP returns each file's variables as phpdotenv loads them into Laravel's repository, or nil if it throws.
func loadWithPHP(t *testing.T, files [][]byte) []map[string]string {
	input, err := json.Marshal(files)
	require.NoError(t, err)
	cmd := testenv.Command(t, "php", "-r", `require 'Illuminate/autoload.php';
		echo json_encode(array_map(function ($file) {
			$repository = Illuminate\Support\Env::getRepository();
			try {
				$text = Dotenv\Util\Str::utf8(base64_decode($file))->success()->get();
				$loaded = (new Dotenv\Loader\Loader)->load($repository, (new Dotenv\Parser\Parser)->parse($text));
			} catch (Dotenv\Exception\InvalidFileException) {
				return null;
			}
			array_map([$repository, 'clear'], array_keys($loaded));
			return (object) array_filter($loaded, 'is_string');
		}, json_decode(file_get_contents($argv[1]))));`, testenv.File(t, "files.json", string(input)))
	cmd.Env = []string{"EXTERNAL=" + externalValue}
	var results []map[string]string
	require.NoError(t, json.Unmarshal([]byte(testenv.Run(t, cmd)), &results))
	require.Len(t, results, len(files))
	return results
}

func generateFile(random *rand.Rand) string {
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	var file strings.Builder
	for range 1 + random.IntN(5) {
		quote := pick("", "", `"`, `"`, "'")
		var value strings.Builder
		for range random.IntN(5) {
			if random.IntN(8) == 0 {
				value.WriteString(pick(" ", "\t", "\f", "\v", "\x00", "\n", "\r\n", `"`, "'", `\`, `\x`, `\"`, "\xe9 ", "\u00a0", "\nB=1"))
			} else {
				value.WriteString(pick("A", "B", "x", "é", "#", "=", "$", "{", "}", "${A}", "${B}", "${a.b}", "${${B}}", "${EXTERNAL}", "$A", `\\`, `\$`, `\${A}`, `\n`, "("))
			}
		}
		name := pick("A", "A", "B", "B", "a.b", "AB", "export AB", "export\t A", `"B"`, "EXTERNAL", "# A")
		if random.IntN(40) == 0 {
			name = pick("", "export A", "A-B", " A", "'A", "export", "A B")
		}
		file.WriteString(name)
		if random.IntN(12) > 0 {
			file.WriteString(pick("=", "=", "=", " = ") + quote + value.String() + quote + pick("", "", "", " ", " # note", `# "x"`, ` # it's "`))
		}
		file.WriteString(pick("\n", "\n", "\r\n", "\r", "\n\n"))
	}
	return file.String()
}

// dependsOnVersion reports whether phpdotenv 5.4 may differ from 5.6, which Parse follows. The older one
// refuses non-ASCII names, and does not close a multi-line value on a line that could open one.
func dependsOnVersion(text string) bool {
	openingCount := 0
	for _, line := range lineBreak.Split(text, -1) {
		name, _, _ := strings.Cut(line, "=")
		if strings.Contains(name, "é") {
			return true
		}
		if strings.Contains(line, `="`) && countQuotes(line) < 2 {
			openingCount++
		}
	}
	return openingCount > 1
}

func TestParseMatchesPhpdotenvOnRandomFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var files [][]byte
	for len(files) < 10_000 {
		text := generateFile(random)
		if !dependsOnVersion(text) {
			files = append(files, []byte(text))
		}
	}
	validCount := 0
	for index, expected := range loadWithPHP(t, files) {
		file, err := Parse(string(files[index]), lookupEnv)
		if expected == nil {
			require.Error(t, err, "%q", files[index])
			continue
		}
		validCount++
		require.NoError(t, err, "%q", files[index])
		delete(file.Variables, "EXTERNAL")
		require.Equal(t, expected, file.Variables, "%q", files[index])
	}
	t.Logf("%d of %d files are valid", validCount, len(files))
	assert.Greater(t, validCount, len(files)/2)
}

func TestMultiLineValueMayEndInBase64Padding(t *testing.T) {
	file, err := Parse("KEY=\"abc\ndef=\"\nA=1", lookupEnv)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"KEY": "abc\ndef=", "A": "1"}, file.Variables)
}

func TestUnclosedQuoteHidesTheRestOfTheFile(t *testing.T) {
	file, err := Parse("A=1\nB=\"x\nC=3\n", lookupEnv)
	require.NoError(t, err)
	assert.Equal(t, File{Variables: map[string]string{"A": "1"}, UnclosedLine: 2}, file)
}

func TestExponentialReferencesAreRefused(t *testing.T) {
	_, err := Parse("A=0123456789\n"+strings.Repeat("A=${A}${A}\n", 60), lookupEnv)
	assert.ErrorIs(t, err, errExpansionLimit)
}

func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(generateFile(random))
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(text, lookupEnv)
		if err != nil {
			require.Less(t, len(err.Error()), 150)
			return
		}
		// Writing the variables in double quotes and parsing them again must give the same values.
		escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`, "\r", `\r`)
		var written strings.Builder
		for name, value := range file.Variables {
			fmt.Fprintf(&written, "%s=\"%s\"\n", name, escaper.Replace(value))
		}
		again, err := Parse(written.String(), lookupEnv)
		require.NoError(t, err)
		require.Equal(t, file.Variables, again.Variables)
	})
}
