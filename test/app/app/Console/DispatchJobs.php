<?php

namespace App\Console;

use App\Jobs\Timed;
use Illuminate\Console\Command;

class DispatchJobs extends Command
{
    protected $signature = 'jobs:dispatch {batches* : JSON objects with the fields of testenv.Batch}';
    protected $description = 'Dispatch batches of jobs, shuffled together';

    public function handle(): void
    {
        mt_srand(1);
        $plan = [];
        foreach ($this->argument('batches') as $json) {
            $batch = json_decode($json, flags: JSON_THROW_ON_ERROR);
            $rate = $batch->rate ?? 0;
            for ($i = 0, $at = 0; $i < ($batch->count ?? 1); $i++) {
                $at += $rate > 0 ? -log($this->uniform()) / $rate : 0;
                $plan[] = [$at, $this->uniform(), $batch];
            }
        }
        sort($plan);

        $start = microtime(true);
        foreach ($plan as [$at, , $batch]) {
            usleep((int) max(0, ($start + $at - microtime(true)) * 1e6));
            dispatch($this->job($batch));
        }
    }

    private function job(object $batch): Timed
    {
        $class = 'App\\Jobs\\'.($batch->class ?? 'SendWebhook');
        $job = new $class(
            seconds: ($batch->runtime ?? 0) / 1e9 * (1 + ($batch->jitter ?? 0) * (2 * $this->uniform() - 1)),
            fails: $batch->fail ?? false,
            releases: $batch->releases ?? 0,
            releaseDelay: intdiv($batch->releaseDelay ?? 0, 10 ** 9),
            padding: str_repeat('x', $batch->padding ?? 0),
        );
        $job->timeout = isset($batch->timeout) ? intdiv($batch->timeout, 10 ** 9) : null;

        return $job->onConnection($batch->connection ?? null)->onQueue($batch->queue ?? null)->delay(isset($batch->delay) ? intdiv($batch->delay, 10 ** 9) : null);
    }

    private function uniform(): float
    {
        return (mt_rand() + 1) / (mt_getrandmax() + 1);
    }
}
