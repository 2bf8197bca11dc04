package stores

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// sqsStore puts moto behind a proxy that fails the test on any call but the three that read.
func sqsStore(t *testing.T) store {
	testenv.RequireTools(t, "moto_server")
	target, err := url.Parse(moto().URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, []string{"AmazonSQS.ListQueues", "AmazonSQS.GetQueueUrl", "AmazonSQS.GetQueueAttributes"}, r.Header.Get("X-Amz-Target"))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)

	suffix := "-" + rand.Text()
	return store{
		dotenv: []string{
			"QUEUE_CONNECTION=sqs", "SQS_PREFIX=" + moto().URL + "/" + testenv.AWSAccount, "SQS_SUFFIX=" + suffix,
			"SQS_ENDPOINT=" + front.URL, "AWS_DEFAULT_REGION=" + testenv.AWSRegion,
		},
		queue: func(name string) writer {
			q := &motoQueue{t: t}
			q.url = q.call("CreateQueue", fields{"QueueName": name + suffix, "Attributes": fields{"VisibilityTimeout": "900"}}).QueueURL
			return q
		},
		noClasses: true, countsOnly: true,
	}
}

// motoQueue makes the calls that Laravel's SQS driver makes.
type motoQueue struct {
	t   *testing.T
	url string
}

type fields = map[string]any

type motoReply struct {
	QueueURL string
	Messages []struct{ ReceiptHandle string }
}

func (q *motoQueue) call(action string, request fields) (reply motoReply) {
	request["QueueUrl"] = q.url
	body, err := json.Marshal(request)
	require.NoError(q.t, err)
	post, err := http.NewRequestWithContext(q.t.Context(), http.MethodPost, moto().URL, bytes.NewReader(body))
	require.NoError(q.t, err)
	post.Header.Set("Content-Type", "application/x-amz-json-1.0")
	post.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	// moto routes by the service in the signature, and does not check it.
	post.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20260101/"+testenv.AWSRegion+"/sqs/aws4_request")
	response, err := http.DefaultClient.Do(post)
	require.NoError(q.t, err)
	defer response.Body.Close()
	require.Equal(q.t, http.StatusOK, response.StatusCode, action)
	_ = json.NewDecoder(response.Body).Decode(&reply) // some replies are empty
	return reply
}

func (q *motoQueue) Push(n int, job testenv.Job) { q.Later(n, 0, job) }

func (q *motoQueue) Later(n int, delay time.Duration, job testenv.Job) {
	entries := make([]fields, n)
	for i := range entries {
		entries[i] = fields{"Id": strconv.Itoa(i), "MessageBody": testenv.Payload(job), "DelaySeconds": int(delay.Seconds())}
	}
	for batch := range slices.Chunk(entries, 10) {
		q.call("SendMessageBatch", fields{"Entries": batch})
	}
}

func (q *motoQueue) Pop() string {
	messages := q.call("ReceiveMessage", fields{}).Messages
	require.Len(q.t, messages, 1)
	return messages[0].ReceiptHandle
}

func (q *motoQueue) Release(handle string, delay time.Duration) {
	q.call("ChangeMessageVisibility", fields{"ReceiptHandle": handle, "VisibilityTimeout": int(delay.Seconds())})
}

func (q *motoQueue) Delete(handle string) { q.call("DeleteMessage", fields{"ReceiptHandle": handle}) }
