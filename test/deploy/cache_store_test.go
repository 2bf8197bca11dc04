package deploy

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestTemplateLetsTheExporterFindTheCacheStore(t *testing.T) {
	t.Parallel()
	secrets := map[string]string{"ExporterSecretArn": "redis://exporter@redis.test/0", "database-secret": "mysql://exporter@db.test/shop"}
	environmentFile := []string{"QUEUE_CONNECTION=redis", "CACHE_STORE=database", "CACHE_PREFIX=own:", "DB_CONNECTION=mysql", "DB_HOST=db.test"}
	for databaseSecret, expected := range map[string]string{
		"database-secret": `table "cache" of mysql://db.test:3306/shop, cache prefixes ["own:"]`,
		"":                "pauses are not read: the cache store is the database",
	} {
		all := resources(t, map[string]string{"ExporterDatabaseSecretArn": databaseSecret})
		task := container(all, "Exporter")
		require.Equal(t, container(all, "Horizon").at("EnvironmentFiles").text(), task.at("EnvironmentFiles").text())
		env := append([]string{}, environmentFile...)
		for name, value := range byName(task.at("Environment")) {
			env = append(env, name+"="+value)
		}
		for _, secret := range task.at("Secrets").items() {
			env = append(env, secret.at("Name").text()+"="+secrets[secret.at("ValueFrom").text()])
		}
		output := testenv.Run(t, testenv.ExporterCommand(t, env, append(task.at("Command").texts(), "--config.check")...))
		assert.Contains(t, output, expected)
	}
}

func TestChartLetsTheExporterFindTheCacheStore(t *testing.T) {
	t.Parallel()
	secret := map[string]string{"REDIS_HOST": "redis.test", "CACHE_STORE": "database", "DB_CONNECTION": "mysql", "DB_HOST": "db.test", "DB_CACHE_TABLE": "own"}
	pod := ofKind(documents(t, stdout(t, helmTemplate(t, "--set=laravel.existingSecret=app-env"))), "Deployment").at("spec.template.spec")
	var env []string
	for _, variable := range pod.at("containers.0.env").items() {
		value, found := secret[variable.at("valueFrom.secretKeyRef.key").text()]
		if found {
			env = append(env, variable.at("name").text()+"="+value)
		}
	}
	assert.Contains(t, testenv.Run(t, testenv.ExporterCommand(t, env, "--config.check")), `table "own" of mysql://db.test:3306/`)
}

func TestChartInitContainerProducesTheCache(t *testing.T) {
	t.Parallel()
	pod := ofKind(documents(t, stdout(t, helmTemplate(t, mode("config-cache")))), "Deployment").at("spec.template.spec")
	initContainer, exporterContainer := pod.at("initContainers.0"), pod.at("containers.0")
	assert.Equal(t, "app-env", initContainer.at("envFrom.0.secretRef.name").text())
	assert.Equal(t, 33, initContainer.at("securityContext.runAsUser").value)
	assert.Equal(t, true, initContainer.at("securityContext.readOnlyRootFilesystem").value)
	assert.NotContains(t, exporterContainer.text(), "app-env")
	assert.NotContains(t, exporterContainer.text(), "config-cache-tmp")
	for _, volume := range pod.at("volumes").items() {
		assert.Equal(t, "Memory", volume.at("emptyDir.medium").text())
	}

	redis := testenv.StartRedis(t)
	app := testenv.CopyApp(t, "REDIS_PORT="+strconv.Itoa(redis.Port), "REDIS_DB=4", "APP_KEY=hunter2")
	app.WriteFile("config/services.php", "<?php return ['key' => env('APP_KEY')];")
	app.WriteFile("config/app.php", "<?php return ['key' => env('APP_KEY')] + require '"+inRepository(t, "test/app/config/app.php")+"';")
	app.Dispatch(testenv.Batch{Count: 3})

	shared := testenv.Dir(t)
	toLocalPaths := strings.NewReplacer(initContainer.at("volumeMounts.0.mountPath").text(), shared, "/tmp", testenv.Dir(t)).Replace
	command := initContainer.at("command").texts()
	cmd := testenv.Command(t, command[0], command[1], toLocalPaths(command[2]))
	cmd.Dir = app.Root()
	cmd.Env = append([]string{"PATH=" + filepath.Dir(testenv.Tool(t, "php")) + ":/usr/bin:/bin", "APP_STORAGE=" + testenv.Dir(t)}, app.Env...)
	for _, variable := range initContainer.at("env").items() {
		cmd.Env = append(cmd.Env, variable.at("name").text()+"="+toLocalPaths(variable.at("value").text()))
	}
	testenv.Run(t, cmd)
	cache, err := os.ReadFile(filepath.Join(shared, "config.php"))
	require.NoError(t, err)
	assert.NotContains(t, string(cache), "hunter2")

	assert.Equal(t, initContainer.at("volumeMounts.0.mountPath"), exporterContainer.at("volumeMounts.0.mountPath"))
	cacheFlag := capture(t, `(--laravel\.config-cache=\S+)`, strings.Join(exporterContainer.at("args").texts(), " "))
	testenv.StartExporter(t, toLocalPaths(cacheFlag)).UntilMetric(3, "laravel_queue_jobs")
}
