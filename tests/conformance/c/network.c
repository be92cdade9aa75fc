#include "conformance.h"

typedef GB(kubectl_borrow_objects_t) objects;
typedef GB(kubectl_borrow_manifests_t) manifests;
typedef GB(http_borrow_request_t) request;

static bool say_liveness(const char *functions, GB(kubectl_borrow_connection_t) connection) {
    GB_TRY(GB(kubectl_method_connection_publish)(connection, &gb_error));
    workflow_string_t body;
    bool answered = GB(kubectl_server_info)(gb_string("/livez"), &body, &gb_error);
    gb_note("%s = %s", functions, answered ? GB_COPY(body) : code(false));
    return true;
}

static bool connections(void) {
    GB(files_borrow_file_t) file = gb_open_file((gb_file){.local = true, .path = "local/kubeconfig"});
    GB(files_option_secret_t) secret;
    GB_TRY(GB(files_method_file_read_secret)(file, &secret, &gb_error) && secret.is_some);
    gb_value *kubeconfig = gb_secret_value(secret.val);
    GB(kubectl_borrow_connection_t) it;
    it = GB(kubectl_borrow_connection)(GB(kubectl_static_connection_from_value)(kubeconfig));
    GB(kubectl_method_connection_server)(it, gb_string(open_site));
    GB_TRY(say_liveness("connection.from-value connection.server connection.publish", it));
    it = GB(kubectl_borrow_connection)(GB(kubectl_static_connection_from_value)(kubeconfig));
    GB(kubectl_method_connection_via)(it, gb_string("closed"));
    GB_TRY(say_liveness("connection.via", it));
    it = GB(kubectl_borrow_connection)(GB(kubectl_static_connection_from_file)(file));
    return say_liveness("connection.from-file server-info", it);
}

static manifests manifests_of(const char *text) {
    return GB(kubectl_borrow_manifests)(GB(kubectl_constructor_manifests)(gb_plain(text)));
}

static manifests red_map(const char *name) {
    manifests it = manifests_of(gb_format("{ apiVersion: v1, kind: ConfigMap, metadata: { name: %s, labels: "
                                          "{ of: %s } }, data: { colour: red } }",
                                          name, name));
    GB(kubectl_method_manifests_namespace)(it, gb_string(namespace));
    return it;
}

static bool apply(manifests it, bool *changed) {
    return GB(kubectl_method_manifests_apply)(it, changed, &gb_error);
}

static objects objects_of(const char *kind, const char *name) {
    objects it =
        GB(kubectl_borrow_objects)(GB(kubectl_constructor_objects)(gb_string("v1"), gb_string(kind)));
    GB(kubectl_method_objects_namespace)(it, gb_string(namespace));
    if (name) GB(kubectl_method_objects_name)(it, gb_string(name));
    return it;
}

static bool patch(objects it, const char *style, const char *json, bool *changed) {
    return GB(kubectl_method_objects_patch)(it, gb_string(style), gb_string(json), changed, &gb_error);
}

static bool get(objects it, const gb_json **object) {
    GB(kubectl_option_json_t) found;
    GB_TRY(GB(kubectl_method_objects_get)(it, &found, &gb_error));
    *object = NULL;
    return !found.is_some || gb_parse(GB_COPY(found.val), object);
}

static bool say_names(const char *functions, objects it) {
    GB(kubectl_list_json_t) items;
    GB_TRY(GB(kubectl_method_objects_items)(it, &items, &gb_error));
    for (size_t i = 0; i < items.len; i++) {
        const gb_json *item;
        GB_TRY(gb_parse(GB_COPY(items.ptr[i]), &item));
        items.ptr[i] = *gb_string(gb_text_at(item, "/metadata/name"));
    }
    gb_note("%s = %s", functions, joined((workflow_list_string_t){items.ptr, items.len}));
    return true;
}

static bool sets(void) {
    manifests printed = manifests_of("");
    gb_list echo = GB_LIST("echo", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    GB(kubectl_method_manifests_add_output)(printed, gb_string("echo"),
                                            gb_open_command((gb_command){.node = "n1", .observe = echo}));
    GB(kubectl_list_json_t) identities;
    workflow_string_t applied;
    const gb_json *first, *set;
    GB_TRY(GB(kubectl_method_manifests_preview)(printed, printed, &gb_error));
    GB_TRY(GB(kubectl_method_manifests_identities)(printed, &identities, &gb_error));
    GB_TRY(GB(kubectl_method_manifests_apply_as)(manifests_of(""), gb_string("none"), &applied, &gb_error));
    GB_TRY(gb_parse(GB_COPY(identities.ptr[0]), &first) && gb_parse(GB_COPY(applied), &set));
    SAY("manifests.add-output manifests.identities manifests.preview manifests.apply-as", "%s %s",
        gb_text_at(first, "/name"), gb_text_at(set, "/count"));
    return true;
}

static bool config_maps(void) {
    bool one, two, three;
    GB_TRY(apply(red_map("a"), &one) && apply(red_map("a"), &two) && apply(red_map("b"), &three));
    SAY("manifests manifests.namespace manifests.apply", "%s %s %s", truth(one), truth(two), truth(three));
    gb_manifest_files green = {.paths = GB_LIST("local/manifests"),
                               .default_namespace = namespace,
                               .ignore_fields = GB_LIST("/data/colour")};
    GB_TRY(gb_apply_files(green, &one));
    manifests bad = manifests_of("");
    GB(kubectl_method_manifests_add)(bad, gb_string("bad.yaml"), gb_plain("["));
    SAY("manifests.add manifests.add-local manifests.ignore-field", "%s %s", truth(one),
        code(apply(bad, &two)));
    GB_TRY(sets());

    objects a = objects_of("ConfigMap", "a");
    const char *blue = "{\"data\": {\"colour\": \"blue\"}}";
    GB_TRY(patch(a, "merge", blue, &one) && patch(a, "strategic", blue, &two));
    GB_TRY(patch(a, "json", "[{\"op\": \"add\", \"path\": \"/data/size\", \"value\": \"2\"}]", &three));
    SAY("objects.patch", "%s %s %s", truth(one), truth(two), truth(three));
    const gb_json *object;
    GB_TRY(get(a, &object));
    SAY("objects objects.namespace objects.name objects.get", "%s", gb_text_at(object, "/data/colour"));

    objects some = objects_of("ConfigMap", NULL);
    GB(kubectl_method_objects_label_selector)(some, gb_string("of=b"));
    GB_TRY(say_names("objects.items objects.label-selector", some));
    some = objects_of("ConfigMap", NULL);
    GB(kubectl_method_objects_field_selector)(some, gb_string("metadata.name=a"));
    GB_TRY(say_names("objects.field-selector", some));
    SAY("objects.items", "%s", code(say_names("objects.items", objects_of("Nonsense", NULL))));
    some = objects_of("ConfigMap", "a");
    GB(kubectl_method_objects_subresource)(some, gb_string("status"));
    GB_TRY(get(some, &object));
    SAY("objects.subresource", "%s", truth(!object));
    SAY("objects.wait", "%s", code(GB(kubectl_method_objects_wait)(a, gb_string("deleted"), 200, &gb_error)));
    GB_TRY(GB(kubectl_method_objects_delete)(a, &one, &gb_error));
    GB_TRY(GB(kubectl_method_objects_delete)(a, &two, &gb_error) && get(a, &object));
    SAY("objects.delete", "%s %s %s", truth(one), truth(two), truth(!object));
    return true;
}

bool kubectl(const char *node) {
    (void)node;
    bool changed;
    GB_TRY(connections());
    const char *own =
        gb_format("{ apiVersion: v1, kind: Namespace, metadata: { name: %s } }", gb_quote(namespace));
    GB_TRY(apply(manifests_of(own), &changed) && config_maps());

    workflow_string_t *secret = gb_string(
        gb_format("{\"apiVersion\": \"v1\", \"kind\": \"Secret\", "
                  "\"metadata\": {\"name\": \"s\", \"namespace\": %s}, \"stringData\": {\"token\": %s}}",
                  gb_quote(namespace), gb_quote_secret(token)));
    workflow_string_t answer;
    const gb_json *made;
    GB_TRY(GB(kubectl_create)(secret, CHANGE, &answer, &gb_error) && gb_parse(GB_COPY(answer), &made));
    SAY("create", "%s %s", gb_text_at(made, "/kind"),
        code(GB(kubectl_create)(secret, CHANGE, &answer, &gb_error)));

    GB(kubectl_borrow_pod_t) pod =
        GB(kubectl_borrow_pod)(GB(kubectl_constructor_pod)(gb_string(namespace), gb_string("absent")));
    GB_TRY(GB(kubectl_method_pod_evict)(pod, &changed, &gb_error));
    SAY("pod pod.evict", "%s", truth(changed));
    GB(kubectl_method_pod_container)(pod, gb_string("main"));
    SAY("pod.container pod.logs", "%s", code(GB(kubectl_method_pod_logs)(pod, 5, &answer, &gb_error)));
    gb_output output;
    GB(exec_own_command_t) command =
        GB(kubectl_method_pod_command)(pod, gb_strings(GB_LIST("true")), OBSERVE);
    SAY("pod.command", "%s",
        code(GB(exec_method_command_run)(GB(exec_borrow_command)(command), &output, &gb_error)));
    return true;
}

static request request_to(const char *method, const char *url, GB(types_intent_t) intent) {
    return GB(http_borrow_request)(GB(http_constructor_request)(gb_string(method), gb_string(url), intent));
}

static request page(const char *path) {
    return request_to("GET", gb_format("%s%s", site, path), OBSERVE);
}

static GB(http_response_t) response;

static bool send(request it) {
    return GB(http_method_request_send)(it, &response, &gb_error);
}

static const char *header(const char *name) {
    for (size_t i = 0; i < response.headers.len; i++) {
        if (strcmp(GB_COPY(response.headers.ptr[i].f0), name) == 0)
            return GB_COPY(response.headers.ptr[i].f1);
    }
    return "";
}

static bool tls(void) {
    request it = request_to("GET", open_site, OBSERVE);
    const char *refusal = code(send(it));
    GB(http_method_request_insecure)(it);
    GB_TRY(send(it) && response.certificate.len);
    SAY("request.insecure", "%s %d", refusal, response.certificate.ptr[0]);
    const char *authority, *certificate, *key;
    GB_TRY(gb_read((gb_file){.local = true, .path = "local/ca.pem"}, &authority) && authority);
    GB_TRY(gb_read((gb_file){.local = true, .path = "local/client.pem"}, &certificate) && certificate);
    GB_TRY(gb_read((gb_file){.local = true, .path = "local/client.key"}, &key) && key);
    it = request_to("GET", mutual, OBSERVE);
    GB(http_method_request_trust)(it, gb_plain(authority));
    GB(http_method_request_client_certificate)(it, gb_plain(certificate), gb_plain(key));
    GB_TRY(send(it));
    SAY("request.trust request.client-certificate", "%d", response.status);
    return true;
}

bool http(const char *node) {
    (void)node;
    const char *body;
    request it = request_to("PUT", gb_format("%s/echo", site), CHANGE);
    GB(http_method_request_header)(it, gb_string("X-Token"), gb_secret_value(token));
    GB(http_method_request_body)(it, gb_plain("é"));
    GB_TRY(send(it) && gb_value_text(&response.body, &body));
    SAY("request request.header request.body request.send", "%d %s %s", response.status, body,
        header("x-token-length"));
    GB_TRY(send(it = page("/moved")));
    int moved = response.status;
    GB(http_method_request_follow_redirects)(it);
    GB_TRY(send(it));
    SAY("request.follow-redirects", "%d %d", moved, response.status);
    GB(http_method_request_timeout)(it = page("/never"), 200);
    SAY("request.timeout", "%s", code(send(it)));
    GB(http_method_request_discard_body)(it = page("/token"));
    GB_TRY(send(it));
    SAY("request.discard-body", "%zu", response.body.val.plain.len);
    GB(http_method_request_capture_secret)(it = page("/token"));
    GB_TRY(send(it) && say_if_token("request.capture-secret", response.body.val.secret));
    GB(http_own_exchange_t) exchange = GB(http_method_request_start)(page("/absent"));
    GB_TRY(GB(http_method_exchange_wait)(GB(http_borrow_exchange)(exchange), &response, &gb_error));
    SAY("request.start exchange.wait", "%d", response.status);
    GB(http_method_request_via)(it = page("/echo"), gb_string("closed"));
    SAY("request.via", "%s", code(send(it)));
    GB(http_method_request_via_pod)(it = page("/echo"), gb_string(namespace), gb_string("absent"));
    SAY("request.via-pod", "%s", code(send(it)));
    return tls();
}
