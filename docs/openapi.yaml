openapi: 3.0.3
info:
  title: approvebot operator API
  version: "1"
  description: >-
    The inbox, the kill switch, the audit and policy replay. api.md is the guide, and
    openapi-agents.yaml has the agents' routes. Answers may gain fields, and unknown fields in a body are ignored.
  license: {name: Apache-2.0}
security:
  - ownerToken: []
paths:
  /api/approvals:
    get:
      operationId: listApprovals
      summary: List records, oldest first
      description: Filters ignore letter case, and all must match.
      parameters:
        - name: state
          in: query
          schema:
            type: string
            default: pending
            enum: [pending, approved, executing, executed, rejected, expired, superseded, revoked, failed, uncertain, all]
        - {name: repo, in: query, description: "An owner/name, or an owner.", schema: {type: string}}
        - {name: rule, in: query, description: The rule that asked for a person., schema: {type: string}}
        - {name: dependency, in: query, description: One of a bump's dependencies., schema: {type: string}}
        - {name: kind, in: query, schema: {type: string, example: self-merge}}
        - name: limit
          in: query
          allowEmptyValue: true
          description: Empty or 0 is the default. A limit above 10,000 is lowered to that.
          schema: {type: integer, minimum: 0, default: 100}
        - name: after
          in: query
          description: The `next` of the page before. The parameter may also be called `next` or `cursor`.
          schema: {type: string}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/approvals/{id}:
    get:
      operationId: getApproval
      summary: Read one record, with its history and what it waits for
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The record., content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/approvals/resolve:
    post:
      operationId: resolve
      summary: Approve or reject a pending record
      description: The owner token is one approver, so a record that needs more stays pending.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, decision]
              properties:
                id: {type: string, minLength: 1}
                decision: {$ref: "#/components/schemas/Decision"}
                note: {$ref: "#/components/schemas/Note"}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Unchanged"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/approvals/bulk:
    post:
      operationId: resolveMany
      summary: Resolve each of up to 1,000 records
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ids, decision]
              properties:
                ids: {type: array, maxItems: 1000, items: {type: string}}
                decision: {$ref: "#/components/schemas/Decision"}
                note: {$ref: "#/components/schemas/Note"}
      responses:
        "200":
          description: One result for each id, in order. Some may be refusals.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/Result"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
  /api/approvals/revoke:
    post:
      operationId: revoke
      summary: Withdraw a pending or approved record, at once
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: string, minLength: 1}
                note: {$ref: "#/components/schemas/Note"}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Unchanged"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/approvals/ask-again:
    post:
      operationId: askAgain
      summary: Open a new record after a rejection, revocation, expiry or failure
      description: The answer's `approval` is the new record. Asking twice gives the same one.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties:
                id: {type: string, minLength: 1}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Unchanged"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/approvals/settle:
    post:
      operationId: settle
      summary: End an uncertain record as executed or failed
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, done]
              properties:
                id: {type: string, minLength: 1}
                done: {type: boolean, description: Whether the action happened.}
                note: {$ref: "#/components/schemas/Note"}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Unchanged"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/explain/{owner}/{repo}/{number}:
    get:
      operationId: explain
      summary: Say why a pull request has not merged
      description: It makes no call to GitHub. An unknown repository or pull request gets an answer too.
      parameters:
        - {name: owner, in: path, required: true, schema: {type: string}}
        - {name: repo, in: path, required: true, schema: {type: string}}
        - {name: number, in: path, required: true, schema: {type: integer, minimum: 1}}
      responses:
        "200": {description: The answer and its evidence., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/pulls:
    get:
      operationId: listPulls
      summary: List open managed pull requests, the longest wait first
      description: It makes no call to GitHub. Filters ignore letter case, and all must match.
      parameters:
        - {name: stuck, in: query, description: Only those that will not move by themselves and are not in the inbox., schema: {type: boolean, default: false}}
        - {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}}
        - {name: repo, in: query, description: "An owner/name, or an owner.", schema: {type: string}}
        - {name: q, in: query, description: "Words of the repository, title or reason.", schema: {type: string}}
        - {name: limit, in: query, description: "A limit above 10,000 is lowered to that.", schema: {type: integer, minimum: 0, default: 100}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page. A pull request whose reason changes between two pages can be on both.
          content:
            application/json:
              schema:
                type: object
                required: [pulls, total, reasons, next]
                properties:
                  pulls: {type: array, items: {$ref: "#/components/schemas/Pull"}}
                  total: {type: integer, description: "How many match, on all pages."}
                  reasons: {type: object, additionalProperties: {type: integer}, description: How many of them wait for each reason.}
                  next: {type: string, nullable: true, description: Null on the last page.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/report:
    get:
      operationId: report
      summary: Sum up what merged or would have, and what needed a person
      parameters:
        - {name: since, in: query, description: The default is `7d`., schema: {$ref: "#/components/schemas/Since"}}
        - {name: repo, in: query, description: "An owner/name, or an owner.", schema: {type: string}}
      responses:
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/pauses:
    get:
      operationId: listPauses
      summary: List the pauses in force
      responses:
        "200": {$ref: "#/components/responses/Pauses"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/pause:
    post:
      operationId: pause
      summary: Throw the kill switch
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [scope]
              properties:
                scope: {$ref: "#/components/schemas/Scope"}
                why: {$ref: "#/components/schemas/Note"}
                revoke: {type: boolean, default: false, description: Also revoke all that is pending or approved in the scope.}
      responses:
        "200":
          description: The pause is stored.
          content:
            application/json:
              schema:
                type: object
                required: [pauses, repositories, revoked]
                properties:
                  pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
                  repositories: {type: integer, description: How many the scope covers. 0 suggests a misspelling.}
                  revoked: {type: integer}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/resume:
    post:
      operationId: resume
      summary: Lift the pause with exactly this scope
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [scope]
              properties:
                scope: {$ref: "#/components/schemas/Scope"}
      responses:
        "200": {$ref: "#/components/responses/Pauses"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "409": {description: No pause has this scope., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/releases:
    get:
      operationId: listReleases
      summary: List a package's releases, with the pull requests that bring each in
      description: It covers the pull requests that approvebot managed, not all that a repository contains.
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
        - {name: ecosystem, in: query, schema: {type: string}}
        - {name: version, in: query, schema: {type: string}, description: "With `ecosystem`, the release is listed even if it was never seen."}
      responses:
        "200":
          description: The releases, the newest to be seen first.
          content:
            application/json:
              schema:
                type: object
                required: [releases]
                properties:
                  releases: {type: array, items: {$ref: "#/components/schemas/Release"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/blocks:
    get:
      operationId: listBlocks
      summary: List the blocks in force
      responses:
        "200": {$ref: "#/components/responses/Blocks"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: block
      summary: Keep a release, or with no version a whole package, from merging
      description: The answer waits up to 11 seconds for merges of the release that were already on their way.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseOrder"}}}}
      responses:
        "200":
          description: The block, and the pull requests that bring its release in.
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Block"}
                  - type: object
                    required: [pulls]
                    properties:
                      pulls: {type: array, items: {$ref: "#/components/schemas/ReleasePull"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/unblock:
    post:
      operationId: unblock
      summary: Lift the block on exactly this release or package
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseOrder"}}}}
      responses:
        "200": {$ref: "#/components/responses/Blocks"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "409": {description: There is no such block., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/recall:
    post:
      operationId: recall
      summary: Open one revert for each merge that brought a release in
      description: It needs a version. Reverts that are not open after 15 seconds are `pending`, and go on. Another call opens no second revert.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReleaseOrder"}}}}
      responses:
        "200":
          description: A result for each merge. One that was reverted already has no `recall`.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/ReleasePull"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/audit:
    get:
      operationId: exportAudit
      summary: Stream the audit as JSON Lines, oldest first
      parameters:
        - {name: since, in: query, schema: {$ref: "#/components/schemas/Since"}}
        - {name: repo, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string, example: approval_approved}}
        - {name: approval, in: query, description: A record's id., schema: {type: string}}
      responses:
        "200":
          description: The schema is that of one line. After an error on the way, the connection is broken.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/AuditRow"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "409": {description: The first row's data is no longer JSON., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/audit/verify:
    get:
      operationId: verifyAudit
      summary: Walk the audit's hash chain
      responses:
        "200":
          description: The result, for a broken chain too.
          content:
            application/json:
              schema:
                type: object
                required: [intact, rows, head]
                properties:
                  intact: {type: boolean}
                  rows: {type: integer, description: How many rows from the start are as they were written.}
                  head: {type: string, description: The hash of the last of those.}
                  first_altered: {type: integer, description: The `seq` of the first altered or missing row.}
                  problem: {type: string}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/policy/replay:
    post:
      operationId: replay
      summary: List the recorded decisions that a policy would change
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [policy]
              properties:
                policy: {type: string, minLength: 1, description: The text of a policy file.}
                since: {$ref: "#/components/schemas/Since"}
                repo: {type: string, description: "An owner/name. Without it, the policy stands in for every repository's."}
                level: {type: integer, minimum: 0, maximum: 6, description: Replaces the server's level.}
      responses:
        "200":
          description: The changes. Without `since`, they are those of the last 30 days.
          content:
            application/json:
              schema:
                type: object
                required: [since, level, enabled, decisions, changes]
                properties:
                  since: {type: string, format: date-time}
                  level: {type: integer, description: "The server's level, as assumed."}
                  enabled: {type: boolean, description: The policy's `tool_approval.enabled`.}
                  decisions: {type: integer, description: How many were replayed.}
                  changes:
                    type: array
                    items:
                      type: object
                      required: [at, target, kind, title, was, now]
                      properties:
                        at: {type: string, format: date-time}
                        target: {type: string}
                        kind: {type: string}
                        title: {type: string}
                        was: {$ref: "#/components/schemas/Verdict"}
                        now: {$ref: "#/components/schemas/Verdict"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
components:
  securitySchemes:
    ownerToken: {type: http, scheme: bearer, description: The server's APPROVEBOT_OWNER_TOKEN.}
  responses:
    Changed: {description: The record as it now stands., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
    Unchanged: {description: The record's state does not allow this. It comes with its first outcome., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
    Invalid: {description: The call is malformed., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    Unauthorized: {description: "The token is missing or wrong, or the server has none.", content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    NotFound: {description: There is no such record or repository., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    TooLarge: {description: "The body is over 2 MB, or has over 1,000 ids.", content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    Unavailable: {description: The database did not answer. The call is safe to repeat., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    Pauses:
      description: The pauses in force.
      content:
        application/json:
          schema:
            type: object
            required: [pauses]
            properties:
              pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
    Blocks:
      description: The blocks in force.
      content:
        application/json:
          schema:
            type: object
            required: [blocks]
            properties:
              blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
  schemas:
    Decision: {type: string, enum: [approve, reject]}
    Note: {type: string, description: "Kept in the audit, with secrets removed and cut to 1,000 bytes."}
    Scope: {type: string, minLength: 1, description: "`*` for everything, an owner, or an owner/name."}
    Since: {type: string, description: "A length of time (`30d`), a date in UTC (`2026-01-31`) or an RFC 3339 time."}
    Reason: {type: string, pattern: "^[a-z_]+$", description: A stable reason code.}
    Lane: {type: string, enum: [auto-approve, security-scan, operator-approve, deny]}
    State: {type: string, enum: [pending, approved, executing, executed, rejected, expired, superseded, revoked, failed, uncertain]}
    Problem:
      type: object
      required: [error, reason]
      properties:
        error: {type: string, pattern: "^[^\\n]+ reason=[a-z_]+$"}
        reason: {$ref: "#/components/schemas/Reason"}
        id: {type: string, description: "With `ok` and `status`, as in a Result, when the call named a record."}
        ok: {type: boolean}
        status: {type: integer}
    Result:
      type: object
      required: [id, ok, status]
      properties:
        id: {type: string, description: The id that was named.}
        ok: {type: boolean}
        status: {type: integer, description: The HTTP status of a call for this id alone.}
        state: {$ref: "#/components/schemas/State"}
        error: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        approval: {$ref: "#/components/schemas/Approval"}
    Page:
      type: object
      required: [approvals, total, rules, policy_bug_count, next]
      properties:
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        total: {type: integer, description: "How many records match, on all pages."}
        rules: {type: array, items: {type: string}, description: The names of the rules that hold those records.}
        policy_bug_count: {type: integer, description: How many of them a rule keeps pending at level 6.}
        next: {type: string, nullable: true, description: Null on the last page.}
    Approval:
      type: object
      required: [id, state, kind, target, title, requester, channel, digest, rule, reason, rationale, level, ceiling_bit, policy_bug,
        policy_revision, role, approvals_needed, approvers, uses, used, created_at, updated_at, expires_at]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        kind: {type: string, example: self-merge}
        target: {type: string, example: "acme/shop#12"}
        repo: {type: string}
        number: {type: integer}
        head: {type: string, description: The one commit that the approval covers.}
        base: {type: string}
        base_commit: {type: string, description: Set under `pin_base`.}
        environment: {type: string}
        title: {type: string}
        url: {type: string}
        requester: {type: string}
        channel: {type: string, description: How the request came.}
        tool: {type: string}
        digest: {type: string, description: A hash of the material arguments.}
        arguments: {description: "The arguments, with secrets removed.", nullable: true}
        rollback: {type: string}
        details:
          type: array
          description: What this kind of request should say about its scope.
          items:
            type: object
            required: [key, label]
            properties:
              key: {type: string}
              label: {type: string}
              values: {type: array, items: {type: string}}
        missing: {type: array, items: {type: string}, description: The keys of the details that it leaves out.}
        model: {type: string, description: The model that the agent says it runs on.}
        effects: {type: array, items: {type: string}, description: What the call does that is hard to take back.}
        ecosystem: {type: string}
        update_type: {type: string}
        dependencies:
          type: array
          items:
            type: object
            required: [name, update_type]
            properties:
              name: {type: string}
              from: {type: string}
              to: {type: string}
              update_type: {type: string}
              removed: {type: boolean}
              unnamed: {type: boolean, description: It moves although the bot does not name it.}
        rule: {type: string, description: Empty when no rule decided.}
        reason: {$ref: "#/components/schemas/Reason"}
        rationale: {type: string, description: Why a person was asked.}
        level: {type: integer}
        ceiling_bit: {type: boolean, description: The level made the verdict stricter.}
        policy_bug: {type: boolean, description: A rule keeps it waiting at level 6.}
        policy_revision: {type: string}
        role: {type: string, description: The least role of an approver.}
        teams: {type: array, items: {type: string}}
        also_teams: {type: array, items: {type: array, items: {type: string}}, description: An approver must also be in one team of each list.}
        approvals_needed: {type: integer}
        approvers: {type: array, items: {type: string}}
        uses: {type: integer}
        used: {type: integer}
        outcome:
          type: object
          description: Who or what brought the record to its state.
          required: [by, reason, text]
          properties:
            by: {type: string}
            reason: {$ref: "#/components/schemas/Reason"}
            text: {type: string}
        carried_from: {type: string, description: The record whose approval this one inherited.}
        reopens: {type: string, description: The record that was asked again.}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
    Detail:
      allOf:
        - $ref: "#/components/schemas/Approval"
        - type: object
          required: [layers, findings, history]
          properties:
            layers: {type: array, items: {$ref: "#/components/schemas/Layer"}}
            findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
            waiting:
              type: object
              description: Absent once the record has ended.
              required: [reason, text]
              properties:
                reason: {$ref: "#/components/schemas/Reason"}
                text: {type: string}
            retry: {$ref: "#/components/schemas/Retry"}
            history:
              type: array
              items:
                type: object
                required: [seq, at, action, actor]
                properties:
                  seq: {type: integer}
                  at: {type: string, format: date-time}
                  action: {type: string}
                  actor: {type: string}
                  channel: {type: string, example: cli}
                  reason: {$ref: "#/components/schemas/Reason"}
                  text: {type: string}
    Layer:
      type: object
      required: [name, lane, note]
      properties:
        name: {type: string}
        lane: {$ref: "#/components/schemas/Lane"}
        note: {type: string}
    Finding:
      type: object
      required: [code, message]
      properties:
        code: {$ref: "#/components/schemas/Reason"}
        message: {type: string}
        deny: {type: boolean}
        path: {type: string}
        line: {type: integer}
        effect: {type: string}
    Retry:
      type: object
      description: When approvebot next looks by itself.
      required: [at, failures]
      properties:
        at: {type: string, format: date-time}
        failures: {type: integer, description: Attempts that failed in a row.}
        why: {type: string, description: "The last error, or what the wait is for."}
    Verdict:
      type: object
      required: [lane, reason, rationale, level, policy_revision]
      properties:
        lane: {$ref: "#/components/schemas/Lane"}
        reason: {$ref: "#/components/schemas/Reason"}
        rationale: {type: string}
        rule: {type: string}
        level: {type: integer}
        ceiling_bit: {type: boolean}
        scanned: {type: boolean}
        policy_bug: {type: boolean}
        policy_revision: {type: string}
        requester: {type: string}
        model: {type: string}
        terms_of: {type: array, items: {type: string}, description: The rules whose own terms bind the request.}
        allowed_effects: {type: array, items: {type: string}}
        layers: {type: array, items: {$ref: "#/components/schemas/Layer"}}
    Pause:
      type: object
      required: [scope, by, at]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        by: {type: string}
        why: {type: string}
        at: {type: string, format: date-time}
    ReleaseOrder:
      type: object
      required: [ecosystem, name]
      properties:
        ecosystem: {type: string, description: "As in `request.ecosystem`."}
        name: {type: string}
        version: {type: string, description: "One exact version. None means all."}
        why: {$ref: "#/components/schemas/Note"}
    Block:
      type: object
      required: [ecosystem, name, version, by, at]
      properties:
        ecosystem: {type: string}
        name: {type: string}
        version: {type: string, description: Empty for every version.}
        by: {type: string}
        why: {type: string}
        at: {type: string, format: date-time}
        advisory: {type: string, description: Set when malware blocked itself.}
    Release:
      type: object
      required: [ecosystem, name, version, pulls]
      properties:
        ecosystem: {type: string}
        name: {type: string}
        version: {type: string}
        published: {type: string, format: date-time}
        first_seen: {type: string, format: date-time}
        checked: {type: string, format: date-time, description: "OSV's last answer. Without it, the advisories are unknown."}
        advisories:
          type: array
          items:
            type: object
            required: [id]
            properties:
              id: {type: string}
              aliases: {type: array, items: {type: string}}
              summary: {type: string}
              severity: {type: string}
              malware: {type: boolean}
              fixed: {type: array, items: {type: string}}
              modified: {type: string, format: date-time}
        block: {$ref: "#/components/schemas/Block"}
        brings:
          type: array
          items: {type: object, properties: {ecosystem: {type: string}, name: {type: string}, version: {type: string}}}
        pulls: {type: array, items: {$ref: "#/components/schemas/ReleasePull"}}
        waves:
          type: array
          description: Present while a later wave has an open pull request. The last has no `repositories`, and is all the others.
          items:
            type: object
            properties:
              repositories: {type: array, items: {type: string}}
              soak: {type: string}
              pulls: {type: integer}
              merged: {type: integer}
              soaked: {type: integer}
    ReleasePull:
      type: object
      required: [repo, number, state, standing, named]
      properties:
        repo: {type: string}
        number: {type: integer}
        state: {type: string, enum: [open, merged, closed]}
        standing: {type: string, enum: [waiting, red, rejected, merged, reverted, closed]}
        named: {type: boolean, description: False where the release only comes along with another.}
        title: {type: string}
        url: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        text: {type: string}
        approval_id: {type: string}
        merged_at: {type: string, format: date-time}
        recall:
          type: object
          required: [state]
          properties:
            state: {type: string, enum: [pending, opened, failed]}
            revert: {type: integer, description: The number of the revert.}
            url: {type: string}
            problem: {type: string, description: Why there is no revert.}
    Explanation:
      type: object
      required: [repo, number, reason, text, seen, open, merged, managed]
      properties:
        repo: {type: string}
        number: {type: integer}
        reason: {$ref: "#/components/schemas/Reason"}
        text: {type: string, description: "The answer, in one line."}
        seen: {type: boolean, description: "The pull request has been read. If not, `open`, `merged` and `managed` say nothing."}
        open: {type: boolean}
        merged: {type: boolean}
        managed: {type: boolean}
        title: {type: string}
        url: {type: string}
        author: {type: string}
        head: {type: string}
        base: {type: string}
        ci: {type: string, enum: [green, pending, absent, red]}
        policy:
          type: object
          required: [source, revision, level, enabled]
          properties:
            source: {type: string}
            url: {type: string}
            revision: {type: string}
            level: {type: integer}
            enabled: {type: boolean}
            problem: {type: string}
        request: {type: object, additionalProperties: true, description: The inputs of the verdict.}
        verdict: {$ref: "#/components/schemas/Verdict"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        unmet:
          type: array
          description: "When no rule matched: the nearest permitting rules, with the conditions that failed."
          items:
            type: object
            required: [rule, conditions]
            properties:
              rule: {type: string}
              conditions: {type: array, items: {type: string}}
        approval: {$ref: "#/components/schemas/Approval"}
        holds: {type: array, items: {$ref: "#/components/schemas/Approval"}, description: Pending items that hooks raised.}
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        notice: {type: string, description: The refusal of the last click or review.}
        retry: {$ref: "#/components/schemas/Retry"}
    Pull:
      type: object
      required: [repo, number, reason, text, stuck, in_inbox]
      properties:
        repo: {type: string}
        number: {type: integer}
        title: {type: string}
        url: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        text: {type: string}
        since: {type: string, format: date-time, description: When its head came to wait for this reason. Absent if it could never be read.}
        stuck: {type: boolean}
        in_inbox: {type: boolean}
        remedy: {type: string, description: What would free it. Absent for a wait that ends by itself.}
    Report:
      type: object
      required: [since, merged, merged_automatically, would_merge, needed_person, answered, still_waiting, median_wait_seconds, p90_wait_seconds, held_by]
      properties:
        since: {type: string, format: date-time}
        merged: {type: integer}
        merged_automatically: {type: integer, description: How many of those needed no person.}
        would_merge: {type: integer, description: Pull requests that a dry run let pass.}
        needed_person: {type: integer, description: "Pull requests and other requests, each once however often it was asked about."}
        answered: {type: integer}
        still_waiting: {type: integer}
        median_wait_seconds: {type: integer, description: "From the first asking to the approval or rejection, among those answered."}
        p90_wait_seconds: {type: integer}
        held_by:
          type: array
          description: The ten rules and findings that held the most.
          items:
            type: object
            required: [name, asked, denied]
            properties:
              name: {type: string}
              asked: {type: integer, description: Requests that it sent to a person.}
              denied: {type: integer, description: Pull requests that it denied.}
    AuditRow:
      type: object
      required: [seq, at, action, actor, data, hash]
      properties:
        seq: {type: integer}
        at: {type: string, format: date-time}
        action: {type: string}
        actor: {type: string}
        repo: {type: string}
        subject: {type: string}
        approval: {type: string}
        data: {type: object, additionalProperties: true}
        hash: {type: string, pattern: "^[0-9a-f]{64}$"}
