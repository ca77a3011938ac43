function details = run_kloupe(caller, command, matrices, pairs, fields)
%RUN_KLOUPE Run a command on matrices, for a function that follows MATLAB's conventions.
%   DETAILS has those FIELDS that the result has, or else the result as `value`;
%   and then the device and the notes. Options' texts may be in any case.
    pairs = as_options(caller, pairs, @as_numbers);
    texts = cellfun(@ischar, pairs);
    pairs(texts) = lower(pairs(texts));
    if any(cellfun(@ndims, matrices) > 2)
        fail(caller, 'invalid', 'X must be a matrix, with a row for each point');
    end

    [result, about] = call_gateway(caller, command, matrices, pairs, true);
    details = struct();
    if ~isstruct(result)
        details.value = result;
    end
    for name = fields(isfield(result, fields))
        details.(name{1}) = result.(name{1});
    end
    details.device = about.device;
    details.notes = about.notes;
end
