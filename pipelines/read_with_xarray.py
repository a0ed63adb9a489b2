"""Read a store with xarray alone: each lineup's return, and for two seats the cross-play matrix.

python pipelines/read_with_xarray.py outputs/simple_speaker_listener/maddpg/run3_mixed.zarr
"""

import sys

import xarray as xr


def main(path: str) -> None:
    data = xr.open_zarr(path)
    print(f"{data.attrs['scenario']} under the {data.attrs['rules']} rules, {data.sizes['episode']} episodes a lineup")

    # Only the rewards are read from disk, a chunk at a time.
    returns = data["reward"].sum("step").mean("episode").compute()
    print("\nMean return")
    print(returns.to_pandas().round(2).to_string())

    if data.sizes["agent"] == 2:
        first, second = data["agent"].values
        seats = data["source_run"].to_pandas().assign(value=returns.sel(agent=second).values)
        print(f"\nReturn of {second}, by the run in each seat")
        print(seats.pivot(index=first, columns=second, values="value").round(2).to_string(na_rep="-"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
