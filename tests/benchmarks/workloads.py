"""The scripts that are timed. `@N@` becomes the number of the round, so no two runs have the same text."""

import json

STATUSES = ["paid", "open", "refunded"]
ORDERS = [{"id": n, "user_id": n % 50, "total": n * 7 % 500, "status": STATUSES[n % 3]} for n in range(10_000)]
ORDERS_JSON = {count: json.dumps(ORDERS[:count]) + "\n" for count in (20, 50, 10_000)}


def get_user(params):
    return json.dumps({"id": params["id"], "name": f"user{params['id']}", "tier": "gold", "tags": ["a", "b"]}) + "\n"


def list_orders(params):
    return ORDERS_JSON[params["limit"]]


def schema_of(name):
    return {"type": "object", "properties": {name: {"type": "integer", "minimum": 0}}, "required": [name]}


TOOLS = {"get_user": (get_user, schema_of("id")), "list_orders": (list_orders, schema_of("limit"))}

AGENT = {
    "one call": "get_user --id @N@",
    "a call piped to jq": "get_user --id @N@ | jq -r .name",
    "summary, four jq filters": """
        user@N@=$(get_user --id @N@); orders=$(list_orders --limit 20)
        name=$(echo "$user@N@" | jq -r .name); tier=$(echo "$user@N@" | jq -r .tier)
        count=$(echo "$orders" | jq length)
        paid=$(echo "$orders" | jq '[.[] | select(.status == "paid") | .total] | add')
        echo "$name ($tier): $count orders, $paid paid"
    """,
    "summary, four new filters": """
        user=$(get_user --id @N@); orders=$(list_orders --limit 20)
        name=$(echo "$user" | jq -r '.name + "@N@"'); tier=$(echo "$user" | jq -r '.tier // "none@N@"')
        count=$(echo "$orders" | jq 'map(select(.id != @N@)) | length')
        paid=$(echo "$orders" | jq '[.[] | select(.status == "paid") | .total + @N@] | add')
        echo "$name ($tier): $count orders, $paid paid"
    """,
    "50 calls with jq --arg": """
        for id in {1..50}; do
          get_user --id "$id" | jq -c --arg label "row $id of run @N@" '{name, label: $label}'
        done
    """,
    "while read, a call a row": """
        list_orders --limit 50 | jq -c '.[]' | while read -r order; do
          id=$(echo "$order" | jq -r .user_id)
          echo "@N@ $(get_user --id "$id" | jq -r .name)"
        done
    """,
    "500 bare calls": "for ((i = 0; i < 500; i++)); do get_user --id $((i + @N@)); done",
    "filter 10,000 records": """
        list_orders --limit 10000 | jq '[.[] | select(.status == "paid" and .total > @N@ % 100) | .total] | add'
    """,
}

#: A second set, kept apart from the first one's mean.
MORE_AGENT = {
    "100 calls piped to jq": "for id in {1..100}; do get_user --id $((id + @N@)) | jq -r .name; done",
    "a branch on a result": """
        tier=$(get_user --id @N@ | jq -r .tier)
        if [ "$tier" = gold ]; then list_orders --limit 20 | jq 'map(.total) | add'; else echo none; fi
    """,
    "a table of 20 users": """
        for id in $(seq 20); do
          user=$(get_user --id "$id")
          printf '%-10s %s @N@\\n' "$(jq -r .name <<< "$user")" "$(jq -r '.tags | join(",")' <<< "$user")"
        done
    """,
    "totals by status in bash": """
        list_orders --limit 50 | jq -r '.[] | [.status, .total] | @tsv' | {
          declare -A sums
          while read -r status total; do sums[$status]=$((${sums[$status]:-@N@} + total)); done
          echo "${sums[paid]} ${sums[open]}"
        }
    """,
    "building an array with jq": """
        names='[]'
        for id in {1..20}; do names=$(get_user --id $id | jq -c --argjson so_far "$names" '$so_far + [.name]'); done
        echo "@N@ $names"
    """,
}

#: One large result, asked about again and again.
LARGE_VALUES = {
    "20 look-ups in 10,000 records": """
        orders=$(list_orders --limit 10000)
        for id in {1..20}; do echo "$orders" | jq -r --argjson id $((id + @N@ % 100)) '.[$id].status'; done
    """,
    "four questions on 10,000 records": """
        orders=$(list_orders --limit 10000)
        echo $(($(jq length <<< "$orders") + @N@))
        jq 'map(.total) | add' <<< "$orders"
        jq 'map(select(.status == "open")) | length' <<< "$orders"
        jq 'map(.total) | max' <<< "$orders"
    """,
}

LOG_PATH = "/tmp/log"
LOG = "".join(
    f"2027-01-02 host-{n * 7 % 40} {'GET' if n % 5 else 'POST'} /item/{n * 7919 % 10007} {200 + n % 7 * 50} {n % 900}\n"
    for n in range(40_000)
)
SHELL = {
    "arithmetic": "sum=@N@; for ((i = 0; i < 5000; i++)); do sum=$(((sum + i * 3) % 1000003)); done; echo $sum",
    "strings and case": """
        for i in {1..2000}; do
          file="reports/@N@/item_$i.tar.gz"; name=${file##*/}; stem=${name%%.*}
          case $stem in
            *0) out=${stem^^} ;;
            *[1-4]) out=${stem/_/-} ;;
            *) out=${stem:2:4} ;;
          esac
          length=$((length + ${#out}))
        done; echo "$length $out"
    """,
    "functions under $(…)": """
        label() { local id=$1 kind=$2; echo "$kind-$((id * 2))"; }
        for i in {1..2000}; do last=$(label "$i" run@N@); done; echo "$last"
    """,
    "associative arrays": """
        declare -A totals
        for i in {1..3000}; do key=k$(((i + @N@) % 100)); totals[$key]=$((${totals[$key]:-0} + i)); done
        for key in "${!totals[@]}"; do echo "$key ${totals[$key]}"; done | sort
    """,
    "while read": """
        seq 3000 | sed 's/.*/&,item @N@,3/' | while IFS=, read -r id name count; do
          if [ "$count" -gt 2 ]; then echo "$name: $id"; fi
        done | tail -n 2
    """,
    "sed, grep, sort: 40,000 lines": f"""
        sed -E 's/host-([0-9]+)/node@N@-\\1/' {LOG_PATH} | grep ' 50[0-9] ' | sort | tail -n 3
    """,
    "awk: 40,000 lines": f"""
        awk '$3 == "GET" {{ count[$2]++; bytes[$2] += $6 + @N@ }}
             END {{ for (host in count) printf "%s %d %d\\n", host, count[host], bytes[host] }}' {LOG_PATH} | sort
    """,
}


def varied(script, round_number):
    return script.replace("@N@", str(round_number))
