"""The work of each script in `workloads`, in Python, for Monty. The callbacks are the same."""

from textwrap import dedent

_SCRIPTS = {
    "one call": "print(get_user(id=@N@), end='')",
    "a call piped to jq": """
        import json
        print(json.loads(get_user(id=@N@))["name"])
    """,
    "summary, four jq filters": """
        import json
        user@N@ = json.loads(get_user(id=@N@))
        orders = json.loads(list_orders(limit=20))
        paid = sum(order["total"] for order in orders if order["status"] == "paid")
        print(f"{user@N@['name']} ({user@N@['tier']}): {len(orders)} orders, {paid} paid")
    """,
    "summary, four new filters": """
        import json
        user = json.loads(get_user(id=@N@))
        orders = json.loads(list_orders(limit=20))
        name, tier = user["name"] + "@N@", user.get("tier") or "none@N@"
        count = len([order for order in orders if order["id"] != @N@])
        paid = sum(order["total"] + @N@ for order in orders if order["status"] == "paid")
        print(f"{name} ({tier}): {count} orders, {paid} paid")
    """,
    "50 calls with jq --arg": """
        import json
        for key in range(1, 51):
            row = {"name": json.loads(get_user(id=key))["name"], "label": f"row {key} of run @N@"}
            print(json.dumps(row, separators=(",", ":")))
    """,
    "while read, a call a row": """
        import json
        for order in json.loads(list_orders(limit=50)):
            print("@N@", json.loads(get_user(id=order["user_id"]))["name"])
    """,
    "500 bare calls": """
        for i in range(500):
            print(get_user(id=i + @N@), end="")
    """,
    "filter 10,000 records": """
        import json
        orders = json.loads(list_orders(limit=10000))
        print(sum(order["total"] for order in orders if order["status"] == "paid" and order["total"] > @N@ % 100))
    """,
    "100 calls piped to jq": """
        import json
        for key in range(1, 101):
            print(json.loads(get_user(id=key + @N@))["name"])
    """,
    "a branch on a result": """
        import json
        if json.loads(get_user(id=@N@))["tier"] == "gold":
            print(sum(order["total"] for order in json.loads(list_orders(limit=20))))
        else:
            print("none")
    """,
    "a table of 20 users": """
        import json
        for key in range(1, 21):
            user = json.loads(get_user(id=key))
            print(f"{user['name']:<10} {','.join(user['tags'])} @N@")
    """,
    "totals by status in bash": """
        import json
        sums = {}
        for order in json.loads(list_orders(limit=50)):
            sums[order["status"]] = sums.get(order["status"], @N@) + order["total"]
        print(sums["paid"], sums["open"])
    """,
    "building an array with jq": """
        import json
        names = [json.loads(get_user(id=key))["name"] for key in range(1, 21)]
        print("@N@", json.dumps(names, separators=(",", ":")))
    """,
    "20 look-ups in 10,000 records": """
        import json
        orders = json.loads(list_orders(limit=10000))
        for key in range(1, 21):
            print(orders[key + @N@ % 100]["status"])
    """,
    "four questions on 10,000 records": """
        import json
        orders = json.loads(list_orders(limit=10000))
        print(len(orders) + @N@)
        print(sum(order["total"] for order in orders))
        print(len([order for order in orders if order["status"] == "open"]))
        print(max(order["total"] for order in orders))
    """,
    "arithmetic": """
        total = @N@
        for i in range(5000):
            total = (total + i * 3) % 1000003
        print(total)
    """,
    "strings and case": """
        length = 0
        for i in range(1, 2001):
            stem = f"reports/@N@/item_{i}.tar.gz".split("/")[-1].split(".")[0]
            if stem.endswith("0"):
                out = stem.upper()
            elif stem[-1] in "1234":
                out = stem.replace("_", "-", 1)
            else:
                out = stem[2:6]
            length += len(out)
        print(length, out)
    """,
    "functions under $(…)": """
        def label(key, kind):
            return f"{kind}-{key * 2}"
        for i in range(1, 2001):
            last = label(i, "run@N@")
        print(last)
    """,
    "associative arrays": """
        totals = {}
        for i in range(1, 3001):
            key = f"k{(i + @N@) % 100}"
            totals[key] = totals.get(key, 0) + i
        print("\\n".join(sorted(f"{key} {total}" for key, total in totals.items())))
    """,
    "while read": """
        found = []
        for line in [f"{n},item @N@,3" for n in range(1, 3001)]:
            key, name, count = line.split(",")
            if int(count) > 2:
                found.append(f"{name}: {key}")
        print("\\n".join(found[-2:]))
    """,
    "sed, grep, sort: 40,000 lines": """
        import re
        host, status = re.compile(r"host-([0-9]+)"), re.compile(" 50[0-9] ")
        lines = [host.sub(r"node@N@-\\1", line, count=1) for line in read_log().splitlines()]
        print("\\n".join(sorted(line for line in lines if status.search(line))[-3:]))
    """,
    "awk: 40,000 lines": """
        count, size = {}, {}
        for line in read_log().splitlines():
            _, host, method, _, _, sent = line.split()
            if method == "GET":
                count[host] = count.get(host, 0) + 1
                size[host] = size.get(host, 0) + int(sent) + @N@
        print("\\n".join(sorted(f"{host} {count[host]} {size[host]}" for host in count)))
    """,
}
IN_PYTHON = {name: dedent(code) for name, code in _SCRIPTS.items()}
