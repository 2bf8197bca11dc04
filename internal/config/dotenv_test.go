package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// askLaravel runs a PHP function of one string on each input. It gives nil where that throws.
func askLaravel(t *testing.T, function string, inputs []string) []*string {
	text, err := json.Marshal(inputs)
	require.NoError(t, err)
	cmd := testenv.Command(t, "php", "-r", `require 'Illuminate/autoload.php';
		$function = `+function+`;
		echo json_encode(array_map(function ($input) use ($function) {
			try { return (string) $function($input); } catch (Throwable) { return null; }
		}, json_decode(file_get_contents($argv[1]))));`, testenv.File(t, "inputs.json", string(text)))
	cmd.Env = []string{"FROM_ENVIRONMENT=out$ide"}
	var answers []*string
	require.NoError(t, json.Unmarshal([]byte(testenv.Run(t, cmd)), &answers))
	require.Len(t, answers, len(inputs))
	return answers
}

// envOfV is env('V') after Laravel has loaded a .env file.
const envOfV = `function ($text) {
	Illuminate\Support\Env::enablePutenv();
	$repository = Illuminate\Support\Env::getRepository();
	$loaded = (new Dotenv\Loader\Loader)->load($repository, (new Dotenv\Parser\Parser)->parse($text));
	$value = env('V');
	array_map([$repository, 'clear'], array_keys($loaded));
	return $value;
}`

func readV(text string) (string, error) {
	environment := setup{}.withEnvironment("FROM_ENVIRONMENT=out$ide").lookup
	file, err := parseEnvFile(text, environment)
	if err != nil {
		return "", err
	}
	v := variables{environment: environment, file: file.Variables, mistakes: &mistakes{}}
	return v.get("V").text(), v.mistakes.err()
}

func TestDotenvIsReadAsLaravelReadsIt(t *testing.T) {
	files := []string{
		`V=plain`, `V=`, `V=""`, `V=''`, `V = spaced `, "\tV=\tx\t", "export NAME=x\nV=${NAME}", `export   V = "x"`, "V=a\r\nW=b\r\n", "V=a\rW=b",
		`V=null`, `V=NULL`, `V=(null)`, `V="null"`, `V="'null'"`, `V=true`, `V=false`, `V=empty`, `V=(empty)`, `V=nullable`,
		`V=x # note`, `V=x#y`, `V=#x`, `V="x#y"`, `V='x # y'`, `V="x" # it's`, `V='x' # don't do it`, "# V=no\nV=yes", "V=a\nV=b",
		`V=a=b==`, `V=base64:AbC+/d=`, `V=it's`, `V=a"b`, `V="it's"`, `V='say "x"'`, `V="a\"b"`, `V=" padded "`,
		`V=pa$SWORD`, `V="pa$SWORD"`, `V='pa$SWORD'`, `V=$2y$10$ABC`, `V=a$$b`, `V=end$`, `V=a${b`, `V=a${B`, `V=${}`, `V="a\$b"`, `V=a\$b`, `V='a\$b'`,
		`V=a\b`, `V=a\\b`, `V='a\\b'`, `V="a\\b"`, `V="C:\\new\\raw"`, `V="a\\"`, `V="a\nb"`, `V='a\nb'`, `V="a\\$b"`,
		"A=x\nV=${A}", "A=x\nV=\"${A}_${A}\"", "A=x\nV='${A}'", "A=x\nV=\"\\${A}\"", "A=x\nV=$A", "a.b=x\nV=${a.b}", "A=x\nV=\"\\\\${A}\"",
		"A=x\nB=${A}y\nV=${B}z", "A=null\nV=${A}", "A=x\nB='${A}'\nV=${B}", "V=${UNSET}_database_", "V=${FROM_ENVIRONMENT}",
		"FROM_ENVIRONMENT=file\nV=${FROM_ENVIRONMENT}", "KEY=\"-----BEGIN\nabc=\n-----END\"\nV=after", "V=\"one\ntwo\"",
		"V=${A}\nA=x", "V=a\nV=${V}b", "V=a\nV", `V="x" # was "old"`, `V="a\tb"`, "A=B\nB=x\nV=${${A}}", "V=\"'a\nb'\"",
		`V="Café 商店"`, `V=пароль`, "# комментарий \"\nV=x",
	}
	for i, want := range askLaravel(t, envOfV, files) {
		require.NotNil(t, want, "Laravel refuses %q", files[i])
		got, err := readV(files[i])
		if assert.NoError(t, err, "%q", files[i]) {
			assert.Equal(t, *want, got, "%q", files[i])
		}
	}
}

func TestAppNameGivesLaravelsSlug(t *testing.T) {
	names := []string{
		"Laravel", "My App", "Café.io_v2", "me@shop", "--a__b  c--", "Größe & Söhne", "Магазин Юля", "Ελλάδα",
		"Łódź Đà Nẵng", "Çağrı İş", "商店", "ショップ A", "가게 b", "Shop 🙂", "O'Neil's (staging)",
	}
	for _, separator := range []string{"-", "_"} {
		for i, want := range askLaravel(t, `fn ($name) => Illuminate\Support\Str::slug($name, '`+separator+`')`, names) {
			v := variables{environment: setup{}.withEnvironment("APP_NAME=" + names[i]).lookup}
			assert.Equal(t, *want, v.appSlug(separator), names[i])
		}
	}
}

// asSaved is a clean text as editors and systems save it.
func asSaved(t *testing.T, clean string) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	return map[string]string{
		"CRLF":              crlf,
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":   "\ufeff" + crlf,
		"UTF-16":            utf16,
		"no last line end":  strings.TrimSuffix(clean, "\n"),
		"trailing spaces":   strings.ReplaceAll(clean, "\n", "  \n"),
		"comments and gaps": "# é\n\n" + strings.ReplaceAll(clean, "\n", " # note\n\n"),
	}
}

func TestDotenvAsUsersSaveItEqualsTheCleanOne(t *testing.T) {
	const clean = "APP_NAME=\"Café Shop\"\nQUEUE_CONNECTION=redis\nREDIS_HOST=redis.test\nREDIS_PASSWORD=\"p#a$SWORD\"\nREDIS_PORT=6380\n"
	load := func(t *testing.T, text string) Connection {
		c := withDotenv(text).only(t)
		c.Origin = nil // It names the temporary directory.
		return c
	}
	want := load(t, clean)
	assert.Equal(t, Secret("p#a$SWORD"), want.Redis.Server.Password)
	assert.Equal(t, []string{"cafe-shop-database-", "cafe_shop_database_"}, want.Redis.Candidates)

	variants := asSaved(t, clean)
	variants["export"] = "export " + strings.ReplaceAll(clean, "\nREDIS", "\nexport\tREDIS")
	variants["odd spacing"] = strings.NewReplacer("=", " =\t", "\n", "\n  ").Replace(clean)
	variants["single quotes"] = strings.ReplaceAll(clean, `"`, `'`)
	for name, text := range variants {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, load(t, text)) })
	}
}

func TestBrokenDotenvIsRefusedByItsCause(t *testing.T) {
	lines := []string{"L0=0123456789\n"}
	for i := range 60 {
		lines = append(lines, fmt.Sprintf("L%d=${L%d}${L%[2]d}\n", i+1, i))
	}
	doubling := strings.Join(lines, "")
	const flag = "--laravel.env-file: .env"
	for name, c := range map[string]struct{ text, want string }{
		"stray line":       {"A=1\r\n\r\nhunter2 $x\r\n", flag + ": line 3 is not NAME=value; start a comment with #, and check the quotes"},
		"open quote":       {"REDIS_PASSWORD=\"hunter2\nB=1\n", flag + ": line 1 has no closing quote, so Laravel ignores it and every later line"},
		"quote runs on":    {"REDIS_PASSWORD=\"hunter2\nREDIS_HOST=x\nB=\"1\"\n", flag + ": line 1 has text after the end of its value; put a value with spaces in straight quotes, and close each quote"},
		"curly quotes":     {"REDIS_PASSWORD=“hunter2”", ".env: REDIS_PASSWORD: is in typographic quotes; use straight ones, \" or '"},
		"empty":            {"# nothing\n", flag + " sets no variable"},
		"doubling":         {doubling, flag + ": line 19 takes the text of the file's ${...} references over the limit of 4 MiB"},
		"# in a URL":       {"DB_URL=mysql://u:a#b@db/x", flag + ": a # starts a comment in the middle of DB_URL; write it as %23"},
		"over the size":    {strings.Repeat("x", MaxFileSize+1), flag + " is over the limit of 1 MiB; is it the right file?"},
		"port is no port":  {"REDIS_PORT=hunter2", ".env: REDIS_PORT: want a whole number from 0 to 65535"},
		"login in host":    {"REDIS_HOST=u:hunter2@host", ".env: REDIS_HOST: want a host; a login goes in REDIS_USERNAME and REDIS_PASSWORD"},
		"unescaped in URL": {`REDIS_URL="redis://:hunter2#1@host"`, ".env: REDIS_URL: want a URL like redis://user:password@host:6379/0; percent-encode any of / ? # % or a space in the password"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, withDotenv(c.text).refusal(t)) })
	}
}
