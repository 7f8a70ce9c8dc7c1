# Checks each merge request, and keeps one comment on it that shows what it changes.
#
# Set three CI/CD variables: TURNDOWN_URL, where your build of turndown for
# linux/amd64 can be downloaded; TURNDOWN_SHA256, its checksum; and, masked,
# TURNDOWN_COMMENT_TOKEN, a project access token with the Reporter role and the
# api scope. Without the token the plan is only in the job's log.
turndown:
  image: alpine:3
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  resource_group: turndown-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0" # the plan reads the commit that the branch started from
  before_script:
    - apk add --no-cache curl jq
    - |
      curl -fsSL -o /usr/local/bin/turndown "${TURNDOWN_URL:?set the CI/CD variable TURNDOWN_URL}"
      echo "${TURNDOWN_SHA256:?set the CI/CD variable TURNDOWN_SHA256}  /usr/local/bin/turndown" | sha256sum -c
      chmod +x /usr/local/bin/turndown
  script:
    # After a failed check the plan lists the errors, so no old plan is left standing.
    - |
      result=0
      turndown check || result=1
      plan=$(turndown plan --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" -o markdown) || result=1
      printf '%s\n' "$plan"
    - |
      api() { curl -fsS -H "PRIVATE-TOKEN: $TURNDOWN_COMMENT_TOKEN" "$@"; }
      if [ -n "$plan" ] && [ -n "${TURNDOWN_COMMENT_TOKEN:-}" ]; then
        notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
        me=$(api "$CI_API_V4_URL/user" | jq -e .id)
        id=$(api "$notes?sort=asc&per_page=100" | jq --argjson me "$me" \
          'first(.[] | select(.author.id == $me and (.body | startswith("<!-- turndown plan -->"))) | .id)')
        if [ -n "$id" ]; then method=PUT; else method=POST; fi
        printf '%s\n' "$plan" | api -o /dev/null -X "$method" --data-urlencode body@- "$notes${id:+/$id}"
      fi
    - exit "$result"
