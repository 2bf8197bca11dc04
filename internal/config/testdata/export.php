<?php

// Prints a cached configuration: an application on Redis, changed by the PHP array entries in the first argument.
// Their keys are dotted paths, as for config().

require 'Illuminate/autoload.php';

enum QueueName: string
{
    case Mail = 'mail';
}

$redis = ['url' => null, 'host' => 'redis.test', 'username' => null, 'password' => null, 'port' => '6379'];
$config = [
    'app' => ['name' => 'Shop', 'env' => 'production', 'key' => 'hunter2', 'maintenance' => ['driver' => 'file']],
    'cache' => [
        'default' => 'redis',
        'prefix' => 'shop-cache-',
        'stores' => [
            'file' => ['driver' => 'file'],
            'redis' => ['driver' => 'redis', 'connection' => 'cache'],
            'database' => ['driver' => 'database', 'connection' => null, 'table' => 'cache'],
        ],
    ],
    'database' => [
        'default' => 'mysql',
        'connections' => [
            'mysql' => ['driver' => 'mysql', 'host' => 'db.test', 'port' => '3306', 'database' => 'shop', 'username' => 'app', 'password' => 'p', 'prefix' => ''],
        ],
        'redis' => [
            'client' => 'phpredis',
            'options' => ['cluster' => 'redis', 'prefix' => 'shop:'],
            'default' => $redis + ['database' => '0'],
            'cache' => $redis + ['database' => '1'],
        ],
    ],
    'queue' => [
        'default' => 'redis',
        'connections' => [
            'sync' => ['driver' => 'sync'],
            'database' => ['driver' => 'database', 'connection' => null, 'table' => 'jobs', 'queue' => 'default', 'retry_after' => 90],
            'sqs' => ['driver' => 'sqs', 'prefix' => 'https://sqs.test/your-account-id', 'queue' => 'default', 'region' => 'us-east-1'],
            'redis' => ['driver' => 'redis', 'connection' => 'default', 'queue' => 'default', 'retry_after' => 90],
        ],
        'failed' => ['driver' => 'database-uuids', 'database' => 'mysql', 'table' => 'failed_jobs'],
    ],
    'view' => ['paths' => ['/var/www/html/resources/views']],
];
foreach (eval("return [$argv[1]];") as $path => $value) {
    Illuminate\Support\Arr::set($config, $path, $value);
}
echo '<?php return '.var_export($config, true).';'.PHP_EOL;
