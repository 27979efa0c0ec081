package backend

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// review is an AdmissionReview or a ConversionReview. Their v1 and v1beta1 agree on these fields.
type review struct {
	metav1.TypeMeta
	Request struct {
		UID               types.UID                    `json:"uid"`
		DesiredAPIVersion string                       `json:"desiredAPIVersion"`
		Objects           []*unstructured.Unstructured `json:"objects"`
	} `json:"request"`
}

// respond admits every object, converts by changing only the label, and serves aggregated APIs that have no resources.
func respond(request *http.Request) *http.Response {
	if groupVersion, ok := strings.CutPrefix(request.URL.Path, "/apis/"); ok && request.Method == http.MethodGet && strings.Count(groupVersion, "/") == 1 {
		return reply(http.StatusOK, metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion})
	}
	var r review
	_ = json.NewDecoder(request.Body).Decode(&r) // Then it is no review.
	_, _ = io.Copy(io.Discard, request.Body)
	switch r.Kind {
	case "AdmissionReview":
		return reply(http.StatusOK, admissionv1.AdmissionReview{TypeMeta: r.TypeMeta, Response: &admissionv1.AdmissionResponse{UID: r.Request.UID, Allowed: true}})
	case "ConversionReview":
		response := &apiextensionsv1.ConversionResponse{UID: r.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, u := range r.Request.Objects {
			u.SetAPIVersion(r.Request.DesiredAPIVersion)
			response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: u})
		}
		return reply(http.StatusOK, apiextensionsv1.ConversionReview{TypeMeta: r.TypeMeta, Response: response})
	}
	return reply(http.StatusNotFound, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: "the lab's simulated backend holds no objects",
	})
}

func reply(code int, content any) *http.Response {
	body, _ := json.Marshal(content) // API types always encode.
	return &http.Response{
		StatusCode: code, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}
