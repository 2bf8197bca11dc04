<?php

// Usage: generate.php SEED COUNT
// Prints random values as JSON: each as config:cache writes it, and in a notation that the Go test reproduces.

namespace App;

enum QueueName: string
{
    case Mail = 'mail';
}

class Settings
{
    public function __construct(public mixed $first, private mixed $second) {}
}

function pickItem(array $items): mixed
{
    return $items[mt_rand(0, count($items) - 1)];
}

function generateString(): string
{
    $text = '';
    for ($count = mt_rand(0, 6); $count > 0; $count--) {
        $text .= pickItem(["'", '\\', "\0", "\n", "\r", '"', ' . ', '"\0"', '),', '=>', 'array (', '?>', 'é', '7', chr(mt_rand(0, 255))]);
    }

    return $text;
}

function generateArray(int $depth): array
{
    $array = [];
    for ($count = mt_rand(0, 5); $count > 0; $count--) {
        $array[pickItem([generateString(), generateString(), mt_rand(-3, 9), PHP_INT_MIN])] = generateValue($depth + 1);
    }

    return $array;
}

function generateValue(int $depth): mixed
{
    return match (mt_rand(0, $depth < 4 ? 9 : 4)) {
        0 => pickItem([null, true, false, QueueName::Mail]),
        1 => pickItem([0, PHP_INT_MAX, PHP_INT_MIN, mt_rand(), -mt_rand()]),
        2 => pickItem([INF, -INF, NAN, -0.0, 1.0, 1e25, mt_rand(-999, 999) * 10.0 ** mt_rand(-300, 300)]),
        3, 4 => generateString(),
        5 => (object) ['a' => generateArray($depth), 7 => generateString()],
        6 => new Settings(generateValue($depth + 1), generateValue($depth + 1)),
        default => generateArray($depth),
    };
}

function formatValue(mixed $value): string
{
    return match (true) {
        is_null($value) => 'null',
        is_object($value) => 'object',
        is_bool($value) => "bool:$value",
        is_int($value) => "int:$value",
        is_string($value) => 'string:'.bin2hex($value),
        is_float($value) => is_nan($value) ? 'nan' : 'float:'.bin2hex(pack('E', $value)),
        default => '['.implode(',', array_map(fn ($key) => bin2hex($key).'='.formatValue($value[$key]), array_keys($value))).']',
    };
}

mt_srand((int) $argv[1]);
$cases = [];
while (count($cases) < $argv[2]) {
    $value = generateArray(0);
    $cases[] = ['file' => base64_encode('<?php return '.var_export($value, true).';'.PHP_EOL), 'expected' => formatValue($value)];
}
echo json_encode($cases);
